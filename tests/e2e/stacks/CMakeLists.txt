oprof_test(stacks_e2e_test USES e2e_support op_tasks RUNS opreport opannotate)
