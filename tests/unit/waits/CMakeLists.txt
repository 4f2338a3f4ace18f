oprof_test(waits_tests USES op_waits op_report_waits test_profiles)
