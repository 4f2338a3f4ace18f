oprof_library(test_profiles USES op_model)
