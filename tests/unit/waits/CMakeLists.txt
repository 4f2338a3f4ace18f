oprof_test(waits_tests USES op_waits)
