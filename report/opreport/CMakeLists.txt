find_package(ZLIB REQUIRED)
oprof_library(op_report USES op_analysis op_fleet op_html ZLIB::ZLIB)
oprof_program(opreport SOURCES main.cpp USES op_report ALIASES opstack)
