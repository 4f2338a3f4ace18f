pkg_check_modules(nettle REQUIRED IMPORTED_TARGET GLOBAL nettle)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

oprof_library(op_image HOT USES op_base op_model op_cfi
  PkgConfig::nettle PkgConfig::xxhash
  ${IBERTY_LIBRARY})
target_include_directories(op_image SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
# libiberty's header brings macros and declarations that clash with the C library's.
set_source_files_properties(demangle.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(dwarf)
if(NOT OPROF_RECORDER_ONLY)
  add_subdirectory(debuginfo)
endif()
