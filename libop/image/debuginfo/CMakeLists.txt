oprof_library(op_debuginfo USES op_image op_dwarf ${CMAKE_DL_LIBS})
