pkg_check_modules(sqlite3 REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
pkg_check_modules(store_xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
oprof_library(op_store HOT USES op_model op_session
  PkgConfig::sqlite3 PkgConfig::store_xxhash PkgConfig::zstd)
