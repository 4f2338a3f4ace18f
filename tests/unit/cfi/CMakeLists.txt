pkg_check_modules(reference_dw IMPORTED_TARGET libdw libelf)
if(reference_dw_FOUND)
  oprof_test(cfi_test USES op_cfi op_image PkgConfig::reference_dw)
endif()
