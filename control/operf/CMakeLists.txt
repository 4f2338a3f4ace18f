oprof_library(op_operf USES op_command op_service op_results op_present)
oprof_program(operf SOURCES main.cpp USES op_operf)
add_dependencies(operf opheap opcoverage)
