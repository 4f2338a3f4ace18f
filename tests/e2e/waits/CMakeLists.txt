oprof_test(waits_e2e_tests USES e2e_support op_query RUNS opreport)
