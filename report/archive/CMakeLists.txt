# libarchive's writer needs all of the library. Named first, it also serves op_archive's reader.
pkg_check_modules(libarchive REQUIRED IMPORTED_TARGET GLOBAL libarchive)
oprof_library(op_archiver USES PkgConfig::libarchive op_annotate op_present)
oprof_program(oparchive SOURCES main.cpp USES op_archiver)
