if(TARGET optop AND TARGET opserve)
  oprof_test(views_e2e USES e2e_support test_profiles op_store op_html
    RUNS opreport opserve optop operf opcontrol oprofiled)
endif()
