oprof_test(image_test USES op_debuginfo test_toolchain)
