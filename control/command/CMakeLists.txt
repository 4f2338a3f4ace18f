oprof_library(op_command USES op_base)
