oprof_test(engines_test USES e2e_support RUNS operf opimport opreport opannotate)
