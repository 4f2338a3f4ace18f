oprof_library(test_support USES op_base Catch2::Catch2 nlohmann_json::nlohmann_json ${RAPIDCHECK})
target_sources(test_support PRIVATE main.cpp)
target_compile_definitions(test_support PRIVATE OPROF_SANITIZE="${OPROF_SANITIZE}")
set_source_files_properties(main.cpp paths.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
if(OPROF_SANITIZE)
  # It is all of Catch2, which is slow to instrument.
  set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
set_source_files_properties(paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "OPROF_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";OPROF_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
