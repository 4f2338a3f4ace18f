oprof_library(op_listings USES op_annotate op_analysis)
oprof_program(opannotate SOURCES main.cpp USES op_listings)
