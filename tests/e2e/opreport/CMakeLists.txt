oprof_test(opreport_e2e USES e2e_support test_sessions RUNS opreport opannotate)
if(TARGET optop)
  add_dependencies(opreport_e2e optop)
endif()
