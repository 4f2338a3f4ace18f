#!/usr/bin/env bash
# What --trace adds to a system call, what an event takes on disk, and how fast a second is listed.
# BENCH_EVENTS (default 10000000) is the length of the long trace, which takes 20 s to make.
# usage: bench/trace.sh [BIN_DIRECTORY]
set -euo pipefail
# trace-cmd mounts tracefs, and would leave it so.
[[ -n ${BENCH_OWN_MOUNTS:-} ]] || BENCH_OWN_MOUNTS=1 exec unshare --mount "$0" "$@"
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

events=${BENCH_EVENTS:-10000000}
cc -O2 -pthread -o traced "$bench_dir/../tests/workloads/traced.c"

# time_calls NAME COUNT [RECORDER...]: microseconds for each call, by the program's own clock.
time_calls() {
  local name=$1 count=$2
  shift 2
  measure "$name-run" "$@" ./traced calls "$count"
  note_value "$name" each "$(awk '{ print $2 / 1000 }' "$name-run.out")"
}

added() { calculate "$(median "$1" each) - $(median calls each)"; }

# Dropped events would flatter us.
traced_events() {
  if grep dropped "$1.err" >&2; then return 1; fi
  sed -n 's/^Traced \([0-9]*\) .*/\1/p' "$1.err"
}

for _ in $(seq "$repeats"); do
  time_calls calls 500000
  time_calls our-calls 500000 operf --trace
  traced_events our-calls-run >/dev/null
  time_calls strace-calls 20000 strace -T -o /dev/null
done

# The same work, and the same kinds of event. The peer has two for each of ours, and its file's
# fixed part, the kernel's symbols and formats, is left out.
work=(dd if=/dev/zero of=/dev/null bs=1)
record_peer() {
  measure peer trace-cmd record -B "oprof-bench-$$" -b 65536 -o "$1" \
    -e raw_syscalls -e sched_switch -e sched_waking -e irq -F "${work[@]}" count="$2"
}
peer_bytes=
if record_peer empty.dat 0 && record_peer full.dat 250000; then
  peer_events=$(trace-cmd report -i full.dat | grep -c ': ')
  peer_bytes=$(calculate "($(stat -c %s full.dat) - $(stat -c %s empty.dat)) / $peer_events")
fi
measure size operf --trace -d size "${work[@]}" count=250000
our_bytes=$(calculate "$(session_bytes size) / $(traced_events size)")

measure long operf --trace -d long ./traced calls "$events" $((events / 20))
traced_events long >/dev/null
middle=$(opreport --session-dir=long --events --format=json event:execve | jq '.rows[0].begin + 10')
list() { measure "$1" sh -c 'exec opreport --session-dir=long --events "$@" >/dev/null' - "${@:2}"; }
list all
for _ in $(seq "$repeats"); do list second "since:@$middle" "until:@$(calculate "$middle + 1")"; done

heading 'Traces'
figure 'A system call alone, microseconds' "$(median calls each)"
ratio 'Added by --trace, beside strace -T' "$(added our-calls)" "$(added strace-calls)" 0.05
if [[ -n $peer_bytes ]]; then
  ratio 'Bytes for an event, beside trace-cmd record' "$our_bytes" "$peer_bytes" 0.25
else
  figure 'Bytes for an event; trace-cmd cannot record here' "$our_bytes"
fi
ratio "--events for one second, beside all $events, seconds" \
  "$(median second wall)" "$(median all wall)" 0.1
figure '--events for one second, MiB' "$(median second peak_mib)" '' '<=' 256
figure '--events for all, MiB' "$(median all peak_mib)"
