oprof_library(op_python USES op_capture)
