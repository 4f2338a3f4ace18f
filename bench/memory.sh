#!/usr/bin/env bash
# What resident memory over time adds to the daemon, beside 1,000 other processes. One thread does
# all of that work, and reads the tunables too.
# usage: bench/memory.sh [BIN_DIRECTORY]; BENCH_SECONDS is the length of each measurement.
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

declare -i seconds=${BENCH_SECONDS:-20}

# The daemon's threads share one name. Only this one polls two descriptors with no timeout.
find_watch() {
  grep -lE '^[0-9]+ 0x[0-9a-f]+ 0x2 0xf+ ' "/proc/$(<session/lock)/task/"*/syscall | sed 's|/syscall$||'
}

# measure_beside LABEL PAUSE: the processes each wake and take a page after that many seconds.
# shellcheck disable=SC2016 # The variables are Perl's.
measure_beside() {
  local -i before after
  local watch
  perl -e 'for (1 .. 1000) {
             next if fork;
             alarm $ARGV[1];
             for (;;) { select undef, undef, undef, $ARGV[0]; push @kept, "x" x 4096 }
           }
           1 while wait > 0' "$2" $((seconds + 8)) &
  local crowd=$!
  sleep 1
  start_daemon session --events=TIMER:99Hz --callgraph=4096 --no-cmdline
  sleep 2
  opcontrol --session-dir=session --dump
  watch=$(find_watch)
  read -r before _ <"$watch/schedstat"
  sleep "$seconds"
  read -r after _ <"$watch/schedstat"
  stop_recorder daemon
  wait "$crowd"
  figure "$1" "$(calculate "100 * ($after - $before) / 1e9 / $seconds")" '' '<=' 0.05
  figure '  processes whose memory was kept' \
    "$(opreport --session-dir=session --memory comm:perl --format=json | jq '.rows | length')" '' '>=' 1000
}

heading 'Resident memory over time, for 1,000 processes'
measure_beside 'While they sleep (% of a CPU)' 1000
measure_beside 'While each wakes every second (% of a CPU)' 1
