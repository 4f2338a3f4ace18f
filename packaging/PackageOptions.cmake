# Read by cpack. The service's unit names the daemon by its full path, so the install step has to
# see the real prefix.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
