oprof_library(op_service USES op_collector op_upkeep op_ipc op_present op_settings op_store)
oprof_program(oprofiled SOURCES main.cpp USES op_service)
