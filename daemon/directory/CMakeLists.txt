oprof_library(op_directory USES op_base op_session)
