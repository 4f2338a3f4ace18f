# What both the recorder's helper and the reports read of DWARF.
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw)
oprof_library(op_dwarf USES op_image PkgConfig::libdw)
