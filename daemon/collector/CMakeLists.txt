oprof_library(op_collector USES op_recorder op_settings op_store op_session op_waits)
