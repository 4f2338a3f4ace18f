#!/usr/bin/env bash
# mixed.sh at 997 Hz, recorded and reported by us and by perf in turn: flat, and then with stacks.
# usage: bench/record.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

# compare KIND DEPTH REPORT_OPTION PERF_OPTION...
compare() {
  local kind=$1 depth=$2 report_option=$3
  shift 3
  for _ in $(seq "$repeats"); do
    BENCH_MEMORY_ONLY=1 start_daemon session --events=TIMER --callgraph="$depth"
    run_mixed
    stop_recorder "$kind-daemon-memory"
    BENCH_MEMORY_ONLY=1 start_perf -z "$@"
    run_mixed
    stop_recorder "$kind-perf-memory"

    start_daemon session --events=TIMER --callgraph="$depth"
    run_mixed
    note_value "$kind-lost" samples "$(daemon_fact session lost_samples)"
    stop_recorder "$kind-daemon"
    measure "$kind-opreport" opreport --session-dir=session --merge=all "$report_option"
    note_value "$kind-session" bytes "$(bytes_under session)"

    start_perf -z "$@"
    run_mixed
    stop_recorder "$kind-perf"
    measure "$kind-perf-report" perf report --stdio --no-inline --sort dso,sym
    note_value "$kind-perf-data" bytes "$(bytes_under perf.data)"
  done
}

# print_costs KIND REPORT_OPTION MOST_CPU MOST_REPORT MOST_MEMORY
print_costs() {
  local kind=$1
  ratio 'CPU to record and report (s)' \
    "$(calculate "$(median "$kind-daemon" cpu) + $(median "$kind-opreport" cpu)")" \
    "$(calculate "$(median "$kind-perf" cpu) + $(median "$kind-perf-report" cpu)")" "$3"
  figure '  of which, to record' "$(median "$kind-daemon" cpu)" "$(median "$kind-perf" cpu)"
  ratio "opreport $2 (s)" "$(median "$kind-opreport" wall)" "$(median "$kind-perf-report" wall)" "$4"
  ratio 'Peak memory, rings and helper included (MiB)' "$(median "$kind-daemon-memory" peak_mib)" \
    "$(median "$kind-perf-memory" peak_mib)" "$5"
  figure 'Samples lost, in the worst run' "$(jq -s 'map(.samples) | max' "$kind-lost.json")" '' '<=' 0
}

# The percentage of a program's stacks, in folded form, that hold a start function.
whole_share() {
  awk -v comm="$1;" 'index($0, comm) == 1 { all += $NF; if (/__libc_start|_dl_start|;_start[; ]/) whole += $NF }
    END { print all ? 100 * whole / all : 0 }' "$2"
}

fold_perf_data() {
  perf script --no-inline -F comm,ip,sym 2>/dev/null |
    awk -v RS= -F '\n' '{ line = $1; sub(/ +$/, "", line)
      for (i = 2; i <= NF; i++) { split($i, words, " "); line = line ";" words[2] }
      print line, 1 }'
}

compare flat 0 -l
heading 'mixed.sh at 997 Hz without stacks, beside perf record -z'
print_costs flat -l 0.75 0.2 1.5
figure 'Size on disk, with kept binaries (MB)' "$(median flat-session 'bytes / 1e6')" \
  "$(median flat-perf-data 'bytes / 1e6')"
figure '  of which, samples' "$(calculate "$(session_bytes session) / 1e6")"
measure flat-summary opreport --session-dir=session --merge=all --format=json
figure 'Samples with no image (%)' "$(jq '100 * ([.rows[] | select(.image == "[unknown]").samples] |
  add // 0) / .columns[0].samples' flat-summary.out)" '' '<=' 0.1

compare stacks 4096 --callgraph --call-graph dwarf
heading 'mixed.sh at 997 Hz with stacks, beside perf record --call-graph dwarf -z'
print_costs stacks --callgraph 0.1 0.02 1.5
ratio 'Size on disk, with kept binaries (MB)' "$(median stacks-session 'bytes / 1e6')" \
  "$(median stacks-perf-data 'bytes / 1e6')" 1
figure '  of which, samples' "$(calculate "$(session_bytes session) / 1e6")"
opreport --session-dir=session --format=folded >ours.folded
fold_perf_data >perf.folded
for program in cc1plus sqlite3 xz; do
  figure "Stacks of $program that reach their root (%)" "$(whole_share "$program" ours.folded)" \
    "$(whole_share "$program" perf.folded)" '>=' 99
done

start_daemon session --events=TIMER --callgraph=4096
run_mixed
samples=$(daemon_fact session samples)
cpu=$(daemon_fact session cpu_seconds)
for _ in $(seq "$repeats"); do
  samples_before=$samples cpu_before=$cpu
  run_mixed 2
  cpu=$(daemon_fact session cpu_seconds)
  samples=$(daemon_fact session samples)
  note_value per-sample us "$(calculate "($cpu - $cpu_before) * 1e6 / ($samples - $samples_before)")"
done
stop_recorder warm
floor=$(calculate "$(kernel_floor --stacks) * 1e6")
ratio "Daemon's CPU per sample, warm, to the kernel's (us)" "$(median per-sample us)" "$floor" 0.3
figure '  in the first turn, which may still read new binaries' "$(jq -s '.[0].us' per-sample.json)" "$floor"
