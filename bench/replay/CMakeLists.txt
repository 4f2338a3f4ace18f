foreach(name replay floor)
  add_executable(bench_${name} ${name}_main.cpp)
  target_link_libraries(bench_${name} PRIVATE oprof_flags op_collector op_command)
  set_target_properties(bench_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
endforeach()
target_sources(bench_replay PRIVATE recorded_rings.cpp)
