oprof_test(control_e2e USES e2e_support op_ipc op_store RUNS opimport opreport ophelp)
target_compile_definitions(control_e2e PRIVATE
  CMAKE_PROGRAM="${CMAKE_COMMAND}" CPACK_PROGRAM="${CMAKE_CPACK_COMMAND}")
