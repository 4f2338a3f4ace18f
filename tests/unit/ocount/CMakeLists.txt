oprof_test(unit_ocount USES op_count)
