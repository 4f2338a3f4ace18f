oprof_benchmark(bench_fleet SOURCES main.cpp USES op_ship)
