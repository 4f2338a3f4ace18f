find_package(Catch2 QUIET)
find_package(nlohmann_json QUIET)
find_library(RAPIDCHECK rapidcheck)
if(NOT Catch2_FOUND OR NOT nlohmann_json_FOUND OR NOT RAPIDCHECK)
  message(STATUS "Tests are left out: they need catch2, librapidcheck-dev and nlohmann-json3-dev")
  return()
endif()
include(Catch)

# Optimising Catch2's macros triples the time to compile them, and gains nothing.
add_compile_options(-O0)
oprof_precompiled_headers(test_headers USES Catch2::Catch2 nlohmann_json::nlohmann_json
  HEADERS ${CMAKE_CURRENT_SOURCE_DIR}/support/catch.h <nlohmann/json.hpp>)

add_custom_target(unit_tests)
add_custom_target(e2e_tests)
add_custom_target(fuzz_tests)

# oprof_test(NAME [USES target...] [RUNS program...])
# Every .cpp in this folder, as one Catch2 program. Its label is "unit", "e2e" or "fuzz",
# by the folder. A test with the tag [serial] runs alone.
function(oprof_test name)
  cmake_parse_arguments(arg "" "" "USES;RUNS" ${ARGN})
  file(RELATIVE_PATH label ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" label ${label})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_support ${arg_USES})
  oprof_use_precompiled_headers(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(${label}_tests ${name})
  if(arg_RUNS)
    add_dependencies(${name} ${arg_RUNS})
  endif()
  catch_discover_tests(${name} TEST_PREFIX "${name}:"
    PROPERTIES LABELS ${label} SKIP_RETURN_CODE 4 TIMEOUT 300)
  set(serial ${CMAKE_CURRENT_BINARY_DIR}/${name}_serial.cmake)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/SerialTests.cmake.in ${serial} @ONLY)
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${serial})
endfunction()

oprof_add_subfolders()
