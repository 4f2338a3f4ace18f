add_custom_target(benchmarks)

# oprof_benchmark(NAME SOURCES file... [USES target...]): a program in the build's bench/.
function(oprof_benchmark name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE oprof_flags ${arg_USES})
  _oprof_include_own_folder(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(benchmarks ${name})
endfunction()

oprof_add_subfolders()
