oprof_test(annotate_test USES op_annotate test_toolchain)
