find_package(ZLIB REQUIRED)
include(Embed.cmake)

oprof_embed_page(${CMAKE_CURRENT_BINARY_DIR}/embedded_page.inc)
oprof_library(op_html USES op_analysis op_listing)
target_link_libraries(op_html PRIVATE ZLIB::ZLIB)
target_include_directories(op_html PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
