#!/usr/bin/env bash
# What it costs to leave the daemon running, and to ask about a day of history.
# usage: bench/service.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

# read_daemon_nanoseconds VARIABLE: the CPU time of its threads and its helper. This starts no
# program and asks for no dump, either of which would end the idleness that it is to measure.
read_daemon_nanoseconds() {
  local -n total=$1
  local daemon thread helper used
  local -a helpers
  total=0
  read -r daemon <session/lock
  for thread in "/proc/$daemon/task/"*; do
    read -r used _ <"$thread/schedstat"
    total=$((total + used))
    read -ra helpers <"$thread/children" || true
    for helper in "${helpers[@]}"; do
      read -r used _ <"/proc/$helper/schedstat"
      total=$((total + used))
    done
  done
}

declare -i before after
heading 'Left running, with stacks'
for _ in $(seq "$repeats"); do
  start_daemon session --events=TIMER:99Hz --callgraph=4096 --no-cmdline
  measure work "$mixed" 10
  stop_recorder service
  samples=$(opreport --session-dir=session --merge=all --format=json | jq '.columns[0].samples')
  jq -s "{daemon: (100 * .[0].cpu / .[1].cpu), kernel: (100 * $samples * $(kernel_floor --stacks) / .[1].cpu)}" \
    recorder.json <(tail -n 1 work.json) >>whole.json
done
figure 'Whole cost at 99 Hz on mixed.sh 10 (% of its CPU time)' "$(median whole 'daemon + .kernel')" '' '<=' 0.5
figure "  of which, the daemon's" "$(median whole daemon)"
figure '  in the worst run' "$(jq -s 'map(.daemon + .kernel) | max' whole.json)"

start_daemon session --events=TIMER:99Hz --callgraph=4096 --no-cmdline
sleep 5
for _ in $(seq "$repeats"); do
  read_daemon_nanoseconds before
  sleep 20
  read_daemon_nanoseconds after
  note_value idling nanoseconds $((after - before))
done
figure 'Daemon on an idle machine (% of one CPU)' "$(median idling 'nanoseconds / 2e8')" '' '<=' 0.1
stop_recorder idle

start_daemon session --events=TIMER --callgraph=4096
run_mixed 3
early=$(daemon_fact session memory_bytes)
run_mixed 27
late=$(daemon_fact session memory_bytes)
samples=$(daemon_fact session samples)
stop_recorder long
ratio 'Memory after mixed.sh 30, to that after mixed.sh 3 (MiB)' "$(calculate "$late / 1048576")" \
  "$(calculate "$early / 1048576")" 1.2
figure 'Size of mixed.sh 30 at 997 Hz (bytes a sample)' \
  "$(calculate "$(session_bytes session) / $samples")" '' '<=' 10

heading 'A day of 8 busy CPUs at 99 Hz, made from that run'
declare -i minute
minute=$(($(bench_day session day) + 15 * 3600 + 600))
declare -a one_minute=("since:@$minute" "until:@$((minute + 60))")
oparchive --session-dir=day -o alone "${one_minute[@]}" 2>/dev/null
start_perf --call-graph dwarf
run_mixed
stop_recorder perf
for _ in $(seq $((3 * repeats))); do
  measure minute opreport --session-dir=day -l --merge=all "${one_minute[@]}"
  measure alone opreport -l --merge=all archive:alone
done
for _ in $(seq "$repeats"); do
  measure day opreport --session-dir=day -l --merge=all
  measure perf-report perf report --stdio --no-inline --sort dso,sym
done
ratio 'opreport -l for one minute, to that minute alone (s)' "$(median minute wall)" \
  "$(median alone wall)" 2
ratio 'opreport -l for the day, to perf report on mixed.sh (s)' "$(median day wall)" \
  "$(median perf-report wall)" 1
figure 'Size of the day (MB)' "$(calculate "$(session_bytes day) / 1e6")"
