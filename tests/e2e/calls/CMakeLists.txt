oprof_test(calls_e2e_tests USES e2e_support RUNS opreport opgprof)
