oprof_library(op_cfi USES op_base)
