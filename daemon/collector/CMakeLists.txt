oprof_library(op_collector USES op_perf_source op_waits op_store op_session)
