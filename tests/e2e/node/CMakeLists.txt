oprof_test(node_e2e USES e2e_support op_query op_v8 RUNS opreport)
