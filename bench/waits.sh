#!/usr/bin/env bash
# What SYSCALL_TIME, OFF_CPU and --io add to programs that do nothing else, beside strace and perf.
# usage: bench/waits.sh [BIN_DIRECTORY]
set -euo pipefail
# perf mounts tracefs, and would leave it so.
[[ -n ${BENCH_OWN_MOUNTS:-} ]] || BENCH_OWN_MOUNTS=1 exec unshare --mount "$0" "$@"
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

# Each program times itself, which leaves the recorder's start and end out. A RECORDER is the
# words to put before it.

# time_calls NAME BYTES [RECORDER...]: microseconds for each of dd's system calls.
time_calls() {
  local name=$1 bytes=$2 seconds
  shift 2
  measure "$name-run" "$@" dd if=/dev/zero of=/dev/null bs=1 count="$bytes"
  seconds=$(sed -n 's/.*copied, \([^ ]*\) s.*/\1/p' "$name-run.err")
  note_value "$name" each "$(calculate "$seconds * 1e6 / (2 * $bytes)")"
}

# time_switches NAME [RECORDER...]: microseconds for each round trip. On one CPU it is all
# switching; across two, the time to wake an idle CPU hides what either recorder adds.
time_switches() {
  local name=$1
  shift
  measure "$name-run" "$@" taskset -c "$cpu" perf bench sched pipe -l 100000
  note_value "$name" each "$(awk '/usecs\/op/ { print $1 }' "$name-run.out")"
}

added() { calculate "$(median "$1" each) - $(median "$2" each)"; }

cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//')
for _ in $(seq "$repeats"); do
  time_calls calls 500000
  time_calls our-calls 500000 operf -g -e SYSCALL_TIME
  time_calls strace-calls 20000 strace -c -o /dev/null
  time_calls our-io 500000 operf --io
  time_calls strace-io 20000 strace -f -y -o /dev/null
  time_switches switches
  time_switches our-switches operf -g -e OFF_CPU
  time_switches perf-switches perf record -q -e sched:sched_switch -g --
done

heading 'Waiting events, with stacks'
figure 'dd alone, microseconds a system call' "$(median calls each)"
ratio 'Added by SYSCALL_TIME, beside strace -c' \
  "$(added our-calls calls)" "$(added strace-calls calls)" 0.1
ratio 'Added by --io, beside strace -f -y' \
  "$(added our-io calls)" "$(added strace-io calls)" 0.1
figure 'perf bench sched pipe alone, microseconds a round trip' "$(median switches each)"
ratio 'Added by OFF_CPU, beside perf record -e sched_switch -g' \
  "$(added our-switches switches)" "$(added perf-switches switches)" 1
