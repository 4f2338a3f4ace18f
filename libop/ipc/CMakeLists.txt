find_package(Boost REQUIRED)
oprof_library(op_ipc USES op_base op_model Boost::headers)
