oprof_test(trace_e2e_tests USES e2e_support RUNS opreport oparchive)
