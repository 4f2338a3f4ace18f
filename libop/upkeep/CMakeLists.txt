oprof_library(op_upkeep USES op_base op_ipc op_session op_store)
