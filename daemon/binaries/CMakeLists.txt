oprof_library(op_binaries USES op_code)
