oprof_test(scripts_e2e_test USES e2e_support op_query op_python RUNS opreport opannotate opagent)
