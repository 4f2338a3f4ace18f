oprof_library(e2e_support USES test_support)
add_dependencies(e2e_support opcontrol operf)
