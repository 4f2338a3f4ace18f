oprof_library(op_opcontrol USES op_upkeep op_ipc op_present op_settings op_probes op_store op_trace op_waits)
oprof_program(opcontrol SOURCES main.cpp USES op_opcontrol)
add_dependencies(opcontrol oprofiled)
