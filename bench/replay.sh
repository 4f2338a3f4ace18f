#!/usr/bin/env bash
# How the collector would do on a large machine: mixed.sh's rings, replayed as 128 CPUs.
# usage: bench/replay.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

heading "mixed.sh's rings with stacks, replayed as 128 CPUs"
bench_replay --cpus=128 "$mixed" >replay.json
figure 'Samples a second per core, storing included' \
  "$(median replay samples_per_second_per_core)" '' '>=' 200000
figure "Samples a second on $(median replay threads) threads" "$(median replay samples_per_second)"
figure 'Memory: base (MiB)' "$(median replay 'memory_base_bytes / 1048576')"
figure 'Memory: for each CPU, its ring (MiB)' "$(median replay 'ring_per_cpu_bytes / 1048576')"
figure 'Memory: for each busy CPU, besides (MiB)' "$(median replay 'memory_per_cpu_bytes / 1048576')"
