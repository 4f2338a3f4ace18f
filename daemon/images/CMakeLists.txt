pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET GLOBAL libseccomp)
oprof_library(op_daemon_images USES op_base op_bpf op_model op_image op_cfi PkgConfig::seccomp)
