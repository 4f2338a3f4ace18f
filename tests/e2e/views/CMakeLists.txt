if(TARGET optop)
  oprof_test(views_e2e USES e2e_support test_profiles op_store op_html
    RUNS opreport optop operf opcontrol oprofiled)
endif()
