# A unit names its program by its full path, which is known only when installing:
# `cmake --install --prefix` and CPack both override the configured prefix.
set(units oprofiled.service)
if(TARGET opship)
  list(APPEND units opship.service)
endif()
foreach(name IN LISTS units)
  string(CONFIGURE [[
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE oprof_prefix)
    cmake_path(APPEND oprof_prefix "@CMAKE_INSTALL_BINDIR@" oprofiled OUTPUT_VARIABLE OPROFILED)
    cmake_path(REPLACE_FILENAME OPROFILED opship OUTPUT_VARIABLE OPSHIP)
    set(unit "${oprof_prefix}/lib/systemd/system/@name@")
    message(STATUS "Installing: $ENV{DESTDIR}${unit}")
    configure_file("@CMAKE_CURRENT_SOURCE_DIR@/@name@.in" "$ENV{DESTDIR}${unit}"
      @ONLY NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")
  ]] install_unit @ONLY)
  install(CODE "${install_unit}")
endforeach()
