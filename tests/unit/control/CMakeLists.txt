oprof_test(control_unit USES op_directory op_ipc op_operf op_settings)
