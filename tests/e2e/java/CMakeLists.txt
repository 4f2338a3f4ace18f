oprof_test(java_e2e_test USES e2e_support op_query RUNS opreport opannotate oparchive)
