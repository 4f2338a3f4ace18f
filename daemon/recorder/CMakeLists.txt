oprof_library(op_recorder HOT USES op_store op_tasks op_unwind Threads::Threads)
