# Every build compiles the targets, and tests them on their seeds.
oprof_library(fuzz_targets USES op_heap_source op_import op_unwind)
oprof_add_subfolders()

if(OPROF_FUZZ)
  add_custom_target(fuzzers)
  add_dependencies(fuzzers fuzz_seeds)
  foreach(name archive binary call_frames cpp_name embedded_binary heap_ring jit_map kallsyms
               machine_code packed_copy perf_data results segment specification stored_chunk
               unwinding)
    add_executable(fuzz_${name} main.cpp)
    target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_targets)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  endforeach()
endif()
