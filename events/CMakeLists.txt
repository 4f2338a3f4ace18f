# Only libpfm4's header is needed here: pfm.cpp loads the library when a name calls for it.
find_path(PFM_INCLUDE_DIR perfmon/pfmlib_perf_event.h REQUIRED)

oprof_library(op_events USES op_base op_model op_image ${CMAKE_DL_LIBS})
target_include_directories(op_events SYSTEM PRIVATE ${PFM_INCLUDE_DIR})

oprof_add_subfolders()
