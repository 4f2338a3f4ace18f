oprof_library(op_rings USES op_bpf op_events op_base)
