oprof_library(op_recorder USES op_store op_tasks op_unwind Threads::Threads)
