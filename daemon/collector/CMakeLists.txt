oprof_library(op_collector USES op_pipeline op_store op_session op_waits)
