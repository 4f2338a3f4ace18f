oprof_library(op_pipeline USES op_tasks op_unwind Threads::Threads)
