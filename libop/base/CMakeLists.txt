pkg_check_modules(lzma REQUIRED IMPORTED_TARGET GLOBAL liblzma)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET GLOBAL zlib)
oprof_library(op_base USES fmt::fmt PkgConfig::popt Threads::Threads PkgConfig::lzma PkgConfig::zlib PkgConfig::zstd)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS OPROF_VERSION="${PROJECT_VERSION}" SKIP_UNITY_BUILD_INCLUSION ON)
