oprof_library(op_unwind USES op_daemon_images op_cfi)
