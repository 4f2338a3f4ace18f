# What runs in the helper process, and the form of its answers. It uses nothing else of daemon/.
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET GLOBAL libseccomp)
oprof_library(op_parser HOT USES op_base op_model op_image op_dwarf op_cfi PkgConfig::seccomp)
