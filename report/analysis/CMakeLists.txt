oprof_library(op_analysis USES op_query op_present op_image op_debuginfo)
