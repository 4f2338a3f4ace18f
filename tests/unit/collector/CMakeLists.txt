oprof_test(collector_tests USES op_collector op_query ${RAPIDCHECK})
