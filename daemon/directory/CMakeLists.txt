oprof_library(op_directory USES op_base op_ipc op_session op_store)
