oprof_test(names_e2e USES e2e_support test_toolchain RUNS operf opreport opannotate oparchive)
