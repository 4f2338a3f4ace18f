# Not oprof_flags: a sanitizer's runtime must not come into another's program.
add_library(opagent SHARED dump_file.cpp opagent.cpp)
target_include_directories(opagent PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(opagent PRIVATE -Wall -Wextra $<$<BOOL:${OPROF_WERROR}>:-Werror>)
# It stays loaded, so that a program which loads it again goes on with the same file.
target_link_options(opagent PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/opagent.map LINKER:-z,nodelete)
target_link_libraries(opagent PRIVATE Threads::Threads)
set_target_properties(opagent PROPERTIES
  SOVERSION 1 PUBLIC_HEADER opagent.h LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(programs opagent)
install(TARGETS opagent)

# Programs that were built for OProfile look for it in lib/oprofile.
file(RELATIVE_PATH library ${CMAKE_INSTALL_PREFIX}/lib/oprofile
  ${CMAKE_INSTALL_FULL_LIBDIR}/libopagent.so.1)
foreach(name libopagent.so libopagent.so.1)
  file(CREATE_LINK ${library} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION lib/oprofile)
endforeach()
