oprof_benchmark(bench_measure SOURCES main.cpp memory.cpp USES op_base)
