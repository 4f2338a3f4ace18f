oprof_test(heap_tests USES op_heap_source)
