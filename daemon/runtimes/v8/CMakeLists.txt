oprof_library(op_v8 USES op_capture)
