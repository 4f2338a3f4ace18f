oprof_test(control_unit USES op_upkeep op_ipc op_operf op_settings)
