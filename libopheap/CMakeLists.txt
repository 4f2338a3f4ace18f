add_library(op_heap_protocol INTERFACE)
set(root ${PROJECT_BINARY_DIR}/include/libopheap)
file(MAKE_DIRECTORY ${root})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/libopheap SYMBOLIC)
target_include_directories(op_heap_protocol INTERFACE ${root})

if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(STATUS "libopheap.so is left out, for lack of support for ${CMAKE_SYSTEM_PROCESSOR}")
  add_custom_target(opheap)
  return()
endif()

# It runs inside other people's programs, and needs no C++ library.
oprof_preloaded_library(opheap SOURCES hooks.cpp channel.cpp sampled_blocks.cpp stack_copy.cpp)
target_link_libraries(opheap PRIVATE op_heap_protocol ${CMAKE_DL_LIBS})
target_compile_options(opheap PRIVATE -fvisibility=hidden -fno-exceptions -fno-stack-protector
  -fasynchronous-unwind-tables -fno-lto -ftls-model=initial-exec -U_FORTIFY_SOURCE)
target_link_options(opheap PRIVATE LINKER:--as-needed LINKER:-z,now LINKER:-z,defs)
