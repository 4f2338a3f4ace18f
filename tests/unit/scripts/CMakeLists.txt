oprof_test(scripts_test USES op_python)
