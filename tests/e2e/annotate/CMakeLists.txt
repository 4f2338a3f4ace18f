oprof_test(annotate_e2e USES e2e_support test_toolchain op_store RUNS opannotate oparchive opgprof opimport operf opreport)
