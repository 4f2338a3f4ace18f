oprof_library(op_query USES op_archive op_store op_ipc op_debuginfo op_present)
