pkg_check_modules(sqlite3 REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
oprof_library(op_store USES op_model op_session PkgConfig::sqlite3 PkgConfig::zstd)
