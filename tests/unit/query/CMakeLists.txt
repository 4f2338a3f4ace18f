oprof_test(query_test USES test_sessions)
