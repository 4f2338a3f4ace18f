oprof_library(op_model HOT USES op_base)
