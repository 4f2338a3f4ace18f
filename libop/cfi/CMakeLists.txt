oprof_library(op_cfi HOT USES op_base)
