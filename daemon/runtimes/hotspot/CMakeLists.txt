oprof_library(op_hotspot USES op_binaries)
