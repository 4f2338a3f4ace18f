include(InstallService.cmake)

install(FILES oprof.sysusers DESTINATION lib/sysusers.d RENAME oprof.conf)
install(FILES completions/_oprof DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

# bash-completion loads a file that is named after the command.
set(bash_completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completions/oprof.bash DESTINATION ${bash_completions})
foreach(command ocount op_import opannotate oparchive opcontrol operf opgprof ophelp opimport
                opreport oprofiled opserve opship opstack optop)
  file(CREATE_LINK oprof.bash ${CMAKE_CURRENT_BINARY_DIR}/${command} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${command} DESTINATION ${bash_completions})
endforeach()

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The oprof project")
set(CPACK_PACKAGE_DESCRIPTION
  "A system-wide sampling profiler on perf_event_open, with OProfile's commands.
It records whole stacks without frame pointers, and can run as a service that
keeps a bounded history.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These libraries are loaded only when they are needed, so dpkg-shlibdeps does not see them.
# binutils brings libopcodes, and the objdump that stands in once that has changed its ABI.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "binutils, libpfm4, passwd")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4, libdebuginfod1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "binutils-multiarch, gcc, valgrind")
set(CPACK_DEBIAN_PACKAGE_CONFLICTS oprofile)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(script postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${script})
endforeach()
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/PackageOptions.cmake)
include(CPack)
