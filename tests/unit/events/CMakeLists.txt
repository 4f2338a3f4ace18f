oprof_test(unit_events USES op_events)
