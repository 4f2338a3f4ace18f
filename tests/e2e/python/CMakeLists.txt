oprof_test(python_e2e_test USES e2e_support op_query op_python RUNS opreport)
