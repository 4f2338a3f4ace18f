oprof_library(op_gprof USES op_analysis op_annotate op_present)
oprof_program(opgprof SOURCES main.cpp USES op_gprof)
