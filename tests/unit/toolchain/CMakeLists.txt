oprof_library(test_toolchain USES test_support op_image)
