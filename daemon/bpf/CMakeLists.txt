oprof_library(op_bpf USES op_base)

find_program(OPROF_CLANG NAMES clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14
  NO_CMAKE_FIND_ROOT_PATH)
find_program(OPROF_LLVM_STRIP NAMES llvm-strip llvm-strip-14 NO_CMAKE_FIND_ROOT_PATH)
pkg_check_modules(bpf QUIET IMPORTED_TARGET GLOBAL libbpf>=1.1)
find_path(OPROF_BPF_HEADERS bpf/bpf_helpers.h HINTS ${bpf_INCLUDE_DIRS})

set(lack "")
if(NOT OPROF_CLANG)
  set(lack "clang")
elseif(NOT bpf_FOUND OR NOT OPROF_BPF_HEADERS)
  set(lack "libbpf 1.1 or later")
endif()
set(OPROF_BPF_LACK "${lack}" CACHE INTERNAL "What this build would need to have BPF")

if(lack)
  message(STATUS "BPF is left out, for lack of ${lack}: see docs/collecting.md for what that costs")
  target_compile_definitions(op_bpf PUBLIC OPROF_BPF_LACK="${lack}")
else()
  # Linked in, it costs nothing at the start of a run that does not use it.
  find_library(OPROF_BPF_ARCHIVE libbpf.a HINTS ${bpf_LIBRARY_DIRS})
  if(OPROF_BPF_ARCHIVE)
    target_include_directories(op_bpf SYSTEM PUBLIC ${bpf_INCLUDE_DIRS})
    target_link_libraries(op_bpf PUBLIC ${OPROF_BPF_ARCHIVE} elf z)
  else()
    target_link_libraries(op_bpf PUBLIC PkgConfig::bpf)
  endif()
endif()

# oprof_bpf_programs(TARGET FOLDER)
# Compiles each FOLDER/NAME.bpf.c into the target, where OPROF_BPF_CODE(NAME) finds it.
# In a build without BPF, the code is empty.
function(oprof_bpf_programs target folder)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.bpf.c)
  string(TOUPPER "${CMAKE_SYSTEM_PROCESSOR}" processor)
  string(MAKE_C_IDENTIFIER "OPROF_${processor}" processor)
  set(machine bpfel)
  if(CMAKE_C_BYTE_ORDER STREQUAL BIG_ENDIAN)
    set(machine bpfeb)
  endif()
  foreach(source IN LISTS sources)
    get_filename_component(program ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${program}.bpf.o)
    if(OPROF_BPF_LACK)
      set(object ${CMAKE_CURRENT_BINARY_DIR}/empty)
      file(TOUCH ${object})
    else()
      set(strip "")
      if(OPROF_LLVM_STRIP)
        set(strip COMMAND ${OPROF_LLVM_STRIP} --strip-debug ${object})
      endif()
      add_custom_command(OUTPUT ${object}
        COMMAND ${OPROF_CLANG} -target ${machine} -mcpu=v3 -O2 -g -Wall -D${processor}
          -fdebug-prefix-map=${PROJECT_SOURCE_DIR}/= -nostdinc -isystem ${OPROF_BPF_HEADERS}
          -I ${PROJECT_SOURCE_DIR} -MD -MF ${object}.d -c ${source} -o ${object}
        ${strip}
        DEPENDS ${source} DEPFILE ${object}.d
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
    endif()
    set(embedded ${CMAKE_CURRENT_BINARY_DIR}/${program}.c)
    configure_file(${here}/embed.c.in ${embedded} @ONLY)
    # Link-time optimization does not see the symbols that assembly defines.
    set_source_files_properties(${embedded} PROPERTIES
      OBJECT_DEPENDS ${object} SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON
      COMPILE_OPTIONS -fno-lto)
    target_sources(${target} PRIVATE ${embedded})
  endforeach()
endfunction()

oprof_bpf_programs(op_bpf programs)
