oprof_library(op_trace USES op_waits)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  oprof_bpf_programs(op_trace bpf)
endif()
