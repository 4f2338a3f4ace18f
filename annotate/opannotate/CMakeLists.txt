oprof_library(op_listings USES op_annotate op_present)
oprof_program(opannotate SOURCES main.cpp USES op_listings)
