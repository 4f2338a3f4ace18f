oprof_library(op_opcontrol USES op_directory op_ipc op_present op_settings op_store)
oprof_program(opcontrol SOURCES main.cpp USES op_opcontrol)
add_dependencies(opcontrol oprofiled)
