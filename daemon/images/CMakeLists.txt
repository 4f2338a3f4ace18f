oprof_library(op_images USES op_binaries op_kernel op_jit)
