oprof_library(op_perl USES op_capture)
