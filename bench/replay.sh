#!/usr/bin/env bash
# How the collector would do on a large machine: mixed.sh's rings, replayed as 128 CPUs.
# usage: bench/replay.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

heading "mixed.sh's rings with stacks at 997 Hz, replayed as 128 CPUs"
bench_replay --cpus=128 "$mixed" >replay.json
figure 'Samples a second per core, storing included' \
  "$(median replay samples_per_second_per_core)" '' '>=' 200000
figure "Samples a second on $(median replay threads) threads" "$(median replay samples_per_second)"
figure 'Memory, with rings (MB)' "$(median replay 'memory_bytes / 1e6')"

heading 'The same at 99 Hz'
bench_replay --cpus=128 --rate=99 "$mixed" 2 >replay.json
figure 'Memory, with rings (MB)' "$(median replay 'memory_bytes / 1e6')" '' '<=' 200
figure '  of which, the base' "$(median replay 'memory_base_bytes / 1e6')"
figure "  each CPU's rings" "$(median replay 'ring_per_cpu_bytes / 1e6')"
figure '  each busy CPU, besides' "$(median replay 'memory_per_cpu_bytes / 1e6')"
