oprof_library(op_tasks USES op_bpf op_rings op_images op_model)
