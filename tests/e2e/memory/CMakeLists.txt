oprof_test(memory_e2e USES e2e_support test_sessions op_collector
  RUNS opreport oparchive operf opcontrol oprofiled)
