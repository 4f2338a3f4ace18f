oprof_library(op_waits USES op_bpf op_recorder)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(op_waits PRIVATE ${generated})

# Writes {NUMBER, "NAME"}, for each system call that `header` defines for the target.
function(_oprof_list_syscalls header output)
  file(WRITE ${generated}/${output}.c "#include <${header}>\n")
  separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
  if(CMAKE_SYSROOT)
    list(APPEND flags --sysroot=${CMAKE_SYSROOT})
  endif()
  execute_process(COMMAND ${CMAKE_C_COMPILER} ${flags} -E -dM ${generated}/${output}.c
    OUTPUT_VARIABLE macros ERROR_QUIET)
  string(REGEX MATCHALL "#define __NR_[a-z0-9_]+ [^\n]+" calls "${macros}")
  list(FILTER calls EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall) ")
  list(TRANSFORM calls REPLACE "#define __NR_([a-z0-9_]+) (.+)" "{\\2, \"\\1\"},\n")
  list(SORT calls)
  string(JOIN "" calls ${calls})
  file(CONFIGURE OUTPUT ${generated}/${output} CONTENT "${calls}")
endfunction()
_oprof_list_syscalls(asm/unistd.h native_syscalls.inc)
_oprof_list_syscalls(asm/unistd_32.h compat_syscalls.inc)

find_program(OPROF_CLANG NAMES clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14
  NO_CMAKE_FIND_ROOT_PATH)
find_program(OPROF_LLVM_STRIP NAMES llvm-strip llvm-strip-14 NO_CMAKE_FIND_ROOT_PATH)
pkg_check_modules(bpf QUIET IMPORTED_TARGET GLOBAL libbpf>=1.1)
find_path(OPROF_BPF_HEADERS bpf/bpf_helpers.h HINTS ${bpf_INCLUDE_DIRS})
string(TOUPPER "${CMAKE_SYSTEM_PROCESSOR}" processor)

if(NOT processor MATCHES "^(X86_64|AARCH64)$")
  set(missing "support for ${CMAKE_SYSTEM_PROCESSOR}")
elseif(NOT OPROF_CLANG)
  set(missing "clang")
elseif(NOT bpf_FOUND OR NOT OPROF_BPF_HEADERS)
  set(missing "libbpf 1.1 or later")
endif()
if(missing)
  message(STATUS "OFF_CPU, SYSCALL_TIME and LOCK_WAIT are left out, for lack of ${missing}")
  target_compile_definitions(op_waits PRIVATE OPROF_WAITS_LACK="${missing}")
  return()
endif()

file(GLOB bpf_headers CONFIGURE_DEPENDS bpf/*.h)
foreach(program off_cpu syscall_time lock_wait)
  set(object ${generated}/${program}.bpf.o)
  set(strip "")
  if(OPROF_LLVM_STRIP)
    set(strip COMMAND ${OPROF_LLVM_STRIP} --strip-debug ${object})
  endif()
  add_custom_command(OUTPUT ${object}
    COMMAND ${OPROF_CLANG} -target bpfel -mcpu=v3 -O2 -g -Wall -DOPROF_${processor}
      -fdebug-prefix-map=${PROJECT_SOURCE_DIR}/= -nostdinc -isystem ${OPROF_BPF_HEADERS}
      -c ${CMAKE_CURRENT_SOURCE_DIR}/bpf/${program}.bpf.c -o ${object}
    ${strip}
    DEPENDS bpf/${program}.bpf.c ${bpf_headers}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
  configure_file(bpf/embed.c.in ${generated}/${program}.c @ONLY)
  # Link-time optimization does not see the symbols that assembly defines.
  set_source_files_properties(${generated}/${program}.c PROPERTIES
    OBJECT_DEPENDS ${object} SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fno-lto)
  target_sources(op_waits PRIVATE ${generated}/${program}.c)
endforeach()

file(GLOB loader CONFIGURE_DEPENDS loader/*.cpp)
target_sources(op_waits PRIVATE ${loader})
# Linked in, it costs nothing at the start of a run that does not use it.
find_library(OPROF_BPF_ARCHIVE libbpf.a HINTS ${bpf_LIBRARY_DIRS})
if(OPROF_BPF_ARCHIVE)
  target_include_directories(op_waits SYSTEM PRIVATE ${bpf_INCLUDE_DIRS})
  target_link_libraries(op_waits PRIVATE ${OPROF_BPF_ARCHIVE} elf z)
else()
  target_link_libraries(op_waits PRIVATE PkgConfig::bpf)
endif()
