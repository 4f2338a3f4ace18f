oprof_test(base_test USES op_session)
