pkg_check_modules(microhttpd IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.71)
if(NOT microhttpd_FOUND)
  message(STATUS "opserve is left out: it needs libmicrohttpd-dev")
  return()
endif()
include(../html/Embed.cmake)

oprof_embed_page(${CMAKE_CURRENT_BINARY_DIR}/embedded_page.inc LIVE)
# It links nothing that reads samples or binaries: opreport does that, in a process of its own.
oprof_library(op_serve USES op_session)
target_link_libraries(op_serve PRIVATE PkgConfig::microhttpd)
target_include_directories(op_serve PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
oprof_program(opserve SOURCES main.cpp USES op_serve)
add_dependencies(opserve opreport)
