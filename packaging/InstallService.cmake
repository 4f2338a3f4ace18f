# The unit names the daemon by its full path, which is known only when installing:
# `cmake --install --prefix` and CPack both override the configured prefix.
string(CONFIGURE [[
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE oprof_prefix)
  cmake_path(APPEND oprof_prefix "@CMAKE_INSTALL_BINDIR@" oprofiled OUTPUT_VARIABLE OPROFILED)
  set(unit "${oprof_prefix}/lib/systemd/system/oprofiled.service")
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  configure_file("@CMAKE_CURRENT_SOURCE_DIR@/oprofiled.service.in" "$ENV{DESTDIR}${unit}"
    @ONLY NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")
]] install_unit @ONLY)
install(CODE "${install_unit}")
