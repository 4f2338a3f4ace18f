# How libraries and programs are declared.

add_library(oprof_flags INTERFACE)
target_compile_options(oprof_flags INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${OPROF_WERROR}>:-Werror>
  # GCC 12 reports these inside std::string and std::optional, on correct code.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It reports `condition ? value : Type{}`, which is correct.
  target_compile_options(oprof_flags INTERFACE -Wno-dangling-pointer)
endif()
# Each program takes a whole batch for the few functions that it calls, unless the rest can be cut.
target_compile_options(oprof_flags INTERFACE -ffunction-sections)
target_link_options(oprof_flags INTERFACE LINKER:--as-needed LINKER:--gc-sections)
if(OPROF_SANITIZE)
  target_compile_options(oprof_flags INTERFACE
    -fsanitize=${OPROF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(oprof_flags INTERFACE -fsanitize=${OPROF_SANITIZE})
endif()
if(OPROF_FUZZ)
  target_compile_options(oprof_flags INTERFACE -fsanitize=fuzzer-no-link)
endif()

add_custom_target(programs)
add_custom_target(layers ALL COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_LIST_DIR}/Layers.cmake)

# Each top-level folder has an include root that holds that folder alone, so a header of a
# folder that the target does not link against is not found.
function(_oprof_include_own_folder target)
  file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" folder ${relative})
  set(root ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root})
endfunction()

# oprof_library(NAME [HOT] [FOLDERS dir...] [USES target...])
# A static library of every .cpp in the folders (default: this one), except *main.cpp.
# One that is HOT runs for each sample, symbol or count.
function(oprof_library name)
  cmake_parse_arguments(arg "HOT" "" "FOLDERS;USES" ${ARGN})
  if(NOT arg_FOLDERS)
    set(arg_FOLDERS .)
  endif()
  list(TRANSFORM arg_FOLDERS APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${arg_FOLDERS})
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC oprof_flags ${arg_USES})
  if(arg_HOT)
    target_compile_options(${name} PRIVATE ${hot_options})
    set(precompiled_headers hot_headers)
  endif()
  oprof_use_precompiled_headers(${name})
  _oprof_include_own_folder(${name})
endfunction()

# oprof_program(NAME SOURCES file... [USES target...] [ALIASES name...])
# A command, built into bin/ and installed. An alias is a symbolic link to it.
function(oprof_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES;ALIASES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE oprof_flags ${arg_USES})
  oprof_use_precompiled_headers(${name})
  _oprof_include_own_folder(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS ${name})
  add_dependencies(programs ${name})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  foreach(alias IN LISTS arg_ALIASES)
    file(CREATE_LINK ${name} ${PROJECT_BINARY_DIR}/bin/${alias} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/bin/${alias} TYPE BIN)
  endforeach()
endfunction()

# Adds every folder below this one that has a CMakeLists.txt.
function(oprof_add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# oprof_preloaded_library(NAME SOURCES file...)
# libNAME.so, which other programs load. It lies in lib/oprof beside bin/, built or installed.
function(oprof_preloaded_library name)
  cmake_parse_arguments(arg "" "" "SOURCES" ${ARGN})
  add_library(${name} MODULE ${arg_SOURCES})
  # Not oprof_flags: a sanitizer's runtime must not come into another's program.
  target_compile_options(${name} PRIVATE -O2 -Wall -Wextra $<$<BOOL:${OPROF_WERROR}>:-Werror>)
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/oprof)
  install(TARGETS ${name} LIBRARY DESTINATION lib/oprof)
  add_dependencies(programs ${name})
endfunction()
