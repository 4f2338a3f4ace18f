oprof_benchmark(bench_floor SOURCES floor_main.cpp USES op_collector)
oprof_benchmark(bench_replay SOURCES replay_main.cpp recorded_rings.cpp USES op_collector op_command)
