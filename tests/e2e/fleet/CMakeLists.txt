oprof_test(fleet_test USES test_sessions RUNS opship opreport opannotate operf)
if(TARGET optop)
  add_dependencies(fleet_test optop)
endif()
