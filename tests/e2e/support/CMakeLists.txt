oprof_library(e2e_support USES test_support)
target_compile_options(e2e_support PRIVATE -O0)
add_dependencies(e2e_support opcontrol operf)
