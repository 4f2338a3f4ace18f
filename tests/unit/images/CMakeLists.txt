oprof_test(images_test USES op_unwind)
