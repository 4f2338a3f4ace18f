cmake_minimum_required(VERSION 3.25)
if(POLICY CMP0167)
  cmake_policy(SET CMP0167 NEW)  # Boost is found by its own package file.
endif()
project(oprof VERSION 0.1.0 DESCRIPTION "The Linux profiler that you leave running" LANGUAGES C CXX)

option(OPROF_TESTS "Build the tests, where Catch2 and RapidCheck are installed" ON)
option(OPROF_WERROR "Treat warnings as errors" OFF)
option(OPROF_RECORDER_ONLY "Leave out the tools that read sessions, as a small board may" OFF)
set(OPROF_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(OPROF_FUZZ "Build the fuzzers too; it needs Clang and OPROF_SANITIZE" OFF)
# Parsing the standard headers once per batch, not per file, makes a first build 3 times faster.
option(CMAKE_UNITY_BUILD "Compile sources in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# -O2 takes two thirds longer to compile, so only the libraries that are HOT get it.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
set(hot_options $<$<CONFIG:Release>:-O2>)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)
include(cmake/PrecompiledHeaders.cmake)

# The quickstart builds only the commands that it runs.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
install(CODE "execute_process(
  COMMAND \"${CMAKE_COMMAND}\" --build \"${PROJECT_BINARY_DIR}\" --target programs --parallel ${cores}
  COMMAND_ERROR_IS_FATAL ANY)")

set(folders libopheap libop libopagent events daemon control)
if(NOT OPROF_RECORDER_ONLY)
  # Ninja builds in this order, and the longest batches should not come last.
  list(INSERT folders 3 annotate report)
endif()
foreach(folder IN LISTS folders ITEMS man packaging)
  add_subdirectory(${folder})
endforeach()

if(OPROF_TESTS AND NOT OPROF_RECORDER_ONLY)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
