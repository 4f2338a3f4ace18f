if(OPROF_RECORDER_ONLY)
  return()
endif()
# Only libcurl's header is needed here: http.cpp loads the library when a fleet is named.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)
oprof_library(op_fleet USES op_query ${CMAKE_DL_LIBS})
target_include_directories(op_fleet SYSTEM PRIVATE ${CURL_INCLUDE_DIR})
