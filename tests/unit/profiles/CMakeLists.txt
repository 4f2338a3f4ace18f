oprof_library(test_profiles USES op_model)
target_compile_options(test_profiles PRIVATE -O0)
