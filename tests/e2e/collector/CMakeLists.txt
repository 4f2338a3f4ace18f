oprof_test(collector_e2e USES e2e_support op_query op_events op_tasks RUNS opreport)
