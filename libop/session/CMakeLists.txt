oprof_library(op_session USES op_base)
