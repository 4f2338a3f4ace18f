oprof_library(op_jit USES op_binaries)
