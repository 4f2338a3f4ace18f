oprof_library(op_php USES op_capture)
