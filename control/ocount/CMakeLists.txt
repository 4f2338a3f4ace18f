oprof_library(op_count USES op_command op_events op_tasks)
oprof_program(ocount SOURCES main.cpp USES op_count)
