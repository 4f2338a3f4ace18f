oprof_library(op_ship USES op_fleet)
oprof_program(opship SOURCES main.cpp USES op_ship)
