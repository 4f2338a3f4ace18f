oprof_library(op_base USES fmt::fmt PkgConfig::popt Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS OPROF_VERSION="${PROJECT_VERSION}" SKIP_UNITY_BUILD_INCLUSION ON)
