oprof_library(op_model USES op_base)
