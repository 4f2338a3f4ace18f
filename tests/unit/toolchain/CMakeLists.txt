oprof_library(test_toolchain USES test_support op_image)
target_compile_options(test_toolchain PRIVATE -O0)
