oprof_library(op_kernel USES op_code op_bpf)
