# Libraries that several folders share. One that a single folder needs is found there.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
pkg_check_modules(popt REQUIRED IMPORTED_TARGET GLOBAL popt)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
