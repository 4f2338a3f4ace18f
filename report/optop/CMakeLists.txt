pkg_check_modules(ncurses IMPORTED_TARGET GLOBAL ncursesw)
if(NOT ncurses_FOUND)
  message(STATUS "optop is left out: it needs libncurses-dev")
  return()
endif()

oprof_library(op_top USES op_analysis op_listing op_fleet op_ipc)
target_link_libraries(op_top PRIVATE PkgConfig::ncurses Threads::Threads)
# Without this, curses.h defines move, erase, clear and timeout as macros.
target_compile_definitions(op_top PRIVATE NCURSES_NOMACROS)
oprof_program(optop SOURCES main.cpp USES op_top)
