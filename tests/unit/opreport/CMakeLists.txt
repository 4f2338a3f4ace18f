oprof_test(opreport_test USES op_report test_profiles)
