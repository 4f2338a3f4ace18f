oprof_library(op_listing USES op_analysis op_annotate)
