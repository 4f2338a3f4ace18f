oprof_library(op_unwind HOT USES op_images op_cfi)
