oprof_benchmark(bench_measure SOURCES main.cpp USES op_base)
