oprof_library(op_annotate FOLDERS . disassembly USES op_debuginfo op_query ${CMAKE_DL_LIBS})

# libopcodes is loaded on first use, and only the release whose header we compile against: its ABI
# changes with each. Debian puts the release in the file's name, and has a second build for all
# CPUs. With none of them, now or at run time, we run objdump.
find_path(OPCODES_INCLUDE_DIR dis-asm.h)
find_library(OPCODES_LIBRARY NAMES libopcodes.so libopcodes-multiarch.so)
set(opcodes_definitions "")
if(OPCODES_INCLUDE_DIR AND OPCODES_LIBRARY)
  file(REAL_PATH ${OPCODES_LIBRARY} opcodes)
  get_filename_component(opcodes ${opcodes} NAME)
  string(REPLACE "-system" "-multiarch" opcodes_for_all_cpus ${opcodes})
  set(opcodes_definitions OPROF_OPCODES="${opcodes},${opcodes_for_all_cpus}")
  target_include_directories(op_annotate SYSTEM PRIVATE ${OPCODES_INCLUDE_DIR})
else()
  message(STATUS "binutils-dev is missing: opannotate will run objdump to disassemble")
endif()
set_source_files_properties(disassembly/opcodes.cpp PROPERTIES
  COMPILE_DEFINITIONS "${opcodes_definitions}" SKIP_UNITY_BUILD_INCLUSION ON)
