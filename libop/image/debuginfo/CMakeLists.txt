pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw)
oprof_library(op_debuginfo USES op_image PkgConfig::libdw ${CMAKE_DL_LIBS})
