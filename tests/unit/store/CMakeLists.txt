oprof_test(store_test USES test_sessions)
