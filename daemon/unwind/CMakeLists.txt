oprof_library(op_unwind USES op_images op_cfi)
