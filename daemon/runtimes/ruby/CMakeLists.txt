oprof_library(op_ruby USES op_capture)
