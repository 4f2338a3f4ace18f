oprof_library(op_rings USES op_events op_base)
