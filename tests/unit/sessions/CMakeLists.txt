oprof_library(test_sessions USES test_support op_query)
