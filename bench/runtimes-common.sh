# shellcheck shell=bash
# What the benchmarks of language runtimes share.

# time_work NAME COMMAND...: the program times itself, which leaves the recorder's start out.
time_work() {
  local name=$1 seconds
  shift
  # py-spy may fail as its child ends.
  "$@" >work.out 2>&1 || true
  seconds=$(grep -m 1 -E '^[0-9]+\.[0-9]+$' work.out) || { cat work.out >&2 && return 1; }
  note_value "$name" seconds "$seconds"
}

time_added() { calculate "$(median "$1" seconds) - $(median alone seconds)"; }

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

# compare_samples_with_mixed COMMAND...: it should take about as long as mixed.sh, since both are
# charged with the same dumps.
compare_samples_with_mixed() {
  start_daemon session --events=TIMER --callgraph=4096
  "$@" >/dev/null
  run_mixed
  for _ in $(seq "${repeats:?}"); do
    time_samples script "$@"
    time_samples native run_mixed
  done
  stop_recorder daemon
  ratio "Daemon's CPU for a sample, to one of mixed.sh (us)" "$(median script us)" "$(median native us)" 2
  rm script.json native.json
}
