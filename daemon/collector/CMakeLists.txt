oprof_library(op_collector
  USES op_heap_source op_perf_source op_probes op_trace op_waits op_store op_session)
