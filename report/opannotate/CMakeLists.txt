oprof_library(op_listings USES op_annotate op_analysis op_fleet)
oprof_program(opannotate SOURCES main.cpp USES op_listings)
