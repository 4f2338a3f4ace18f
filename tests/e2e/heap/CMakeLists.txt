oprof_test(heap_e2e_tests USES e2e_support RUNS opcontrol operf opreport oprofiled)
