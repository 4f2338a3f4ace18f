oprof_library(op_bpf USES op_base)
