find_package(Boost REQUIRED)
oprof_library(op_capture USES op_binaries op_bpf Boost::headers)
