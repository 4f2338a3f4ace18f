# The standard headers, and the tests' libraries, are compiled once for all batches.
# scripts/lint does without them, and so finds a missing #include.

set(standard_headers <algorithm> <array> <atomic> <chrono> <cmath> <condition_variable> <deque>
  <functional> <future> <list> <map> <memory> <mutex> <numeric> <optional> <set> <span> <string>
  <thread> <unordered_map> <unordered_set> <vector> <fmt/format.h> <fmt/ranges.h>)
# A target whose flags differ reads the headers itself.
set(CMAKE_PCH_WARN_INVALID OFF)

# oprof_precompiled_headers(NAME [HEADERS header...] [USES target...])
function(oprof_precompiled_headers name)
  cmake_parse_arguments(arg "" "" "HEADERS;USES" ${ARGN})
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE oprof_flags fmt::fmt ${arg_USES})
  target_precompile_headers(${name} PRIVATE ${standard_headers} ${arg_HEADERS})
  set(precompiled_headers ${name} PARENT_SCOPE)
endfunction()

# Those that were last declared in this folder or above it.
function(oprof_use_precompiled_headers target)
  if(CMAKE_UNITY_BUILD)
    target_precompile_headers(${target} REUSE_FROM ${precompiled_headers})
  endif()
endfunction()

# They must be compiled with the options of those that use them.
oprof_precompiled_headers(hot_headers)
target_compile_options(hot_headers PRIVATE ${hot_options})
oprof_precompiled_headers(source_headers)
