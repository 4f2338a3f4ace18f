oprof_test(opreport_e2e USES e2e_support RUNS opreport)
