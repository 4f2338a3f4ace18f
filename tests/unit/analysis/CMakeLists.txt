oprof_test(analysis_test USES op_analysis test_profiles)
