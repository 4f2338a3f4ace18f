oprof_program(ophelp SOURCES main.cpp USES op_events)
