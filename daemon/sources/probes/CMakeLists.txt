oprof_library(op_probes USES op_waits)

set(lack "${OPROF_BPF_LACK}")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  set(lack "support for ${CMAKE_SYSTEM_PROCESSOR}")
endif()
if(lack)
  target_compile_definitions(op_probes PRIVATE OPROF_PROBES_LACK="${lack}")
  return()
endif()

oprof_bpf_programs(op_probes bpf)
file(GLOB loader CONFIGURE_DEPENDS loader/*.cpp)
target_sources(op_probes PRIVATE ${loader})
