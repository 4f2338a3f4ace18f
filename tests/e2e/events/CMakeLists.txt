oprof_test(e2e_events USES e2e_support op_events RUNS ophelp ocount opreport)
