oprof_library(op_images USES op_binaries op_kernel op_hotspot op_jit op_perl op_php op_python op_ruby
  op_v8)
oprof_bpf_programs(op_images .)
