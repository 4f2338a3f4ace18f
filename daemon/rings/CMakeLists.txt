oprof_library(op_rings HOT USES op_bpf op_events op_base)
