#!/usr/bin/env bash
# What Python's frames cost the program, beside py-spy, and the daemon, beside native samples.
# usage: bench/python.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

work=(/usr/bin/python3 "$bench_dir/python-work.py" 60)

# time_work NAME [RECORDER...]: the program times itself, which leaves the recorder's start out.
time_work() {
  local name=$1
  shift
  # py-spy may fail as its child ends.
  "$@" "${work[@]}" >work.out 2>&1 || true
  note_value "$name" seconds "$(grep -m 1 -E '^[0-9]+\.[0-9]+$' work.out)"
}

# time_samples NAME COMMAND...: the running daemon's microseconds for each sample meanwhile.
time_samples() {
  local name=$1 cpu samples
  shift
  samples=$(daemon_fact session samples)
  cpu=$(daemon_fact session cpu_seconds)
  "$@" >/dev/null
  cpu=$(calculate "$(daemon_fact session cpu_seconds) - $cpu")
  note_value "$name" us "$(calculate "$cpu * 1e6 / ($(daemon_fact session samples) - $samples)")"
}

added() { calculate "$(median "$1" seconds) - $(median alone seconds)"; }

heading 'Python at 997 Hz with stacks'
if command -v py-spy >/dev/null; then
  for _ in $(seq $((3 * repeats))); do
    time_work alone
    time_work ours operf -g -e TIMER:997Hz
    time_work peer py-spy record --native --rate 997 --format raw --output spy.txt --
  done
  figure 'The program alone (s)' "$(median alone seconds)"
  ratio 'Time added, beside py-spy record --native (s)' "$(added ours)" "$(added peer)" 0.1
else
  echo 'py-spy is not installed, so the time added to the program is not compared'
fi

start_daemon session --events=TIMER --callgraph=4096
"${work[@]}" >/dev/null
run_mixed
for _ in $(seq "$repeats"); do
  time_samples script "${work[@]}"
  time_samples native run_mixed
done
stop_recorder daemon
ratio "Daemon's CPU for a sample, to one of mixed.sh (us)" "$(median script us)" "$(median native us)" 2
