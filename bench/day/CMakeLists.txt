oprof_benchmark(bench_day SOURCES main.cpp USES op_query)
