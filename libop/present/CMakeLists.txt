oprof_library(op_present USES op_model)
