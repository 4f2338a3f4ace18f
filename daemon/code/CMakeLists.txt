# What binaries, the kernel and runtimes have in common as places that code lies in.
oprof_library(op_code HOT USES op_parser Threads::Threads)
