# shellcheck shell=bash
# What the benchmarks share. Each takes the directory of our programs as its first argument.

bench_dir=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
bin=$(readlink -f "${1:-$bench_dir/../build/bin}")
mixed=$bench_dir/../tests/workloads/mixed.sh
export PATH=$bin:$bin/../bench:$PATH LC_ALL=C
# shellcheck disable=SC2034 # The benchmarks use it.
declare -i repeats=${BENCH_REPEATS:-3}
declare -i recorder=0

scratch=$(mktemp -d)
# perf's cache of binaries starts empty, as our images/ does.
export HOME=$scratch
clean_up() {
  ((recorder == 0)) || kill -INT "$recorder"
  wait
  rm -rf "$scratch"
}
trap clean_up EXIT
cd "$scratch" || exit 1
exec </dev/null # perf would read a pipe there in place of perf.data.

# measure NAME COMMAND...: runs it without its output, and adds its cost to NAME.json.
measure() {
  local name=$1
  shift
  bench_measure cost.json "$@" >"$name.out" 2>"$name.err" || { cat "$name.err" >&2 && return 1; }
  cat cost.json >>"$name.json"
}

# median NAME FIELD
median() { jq -s "map(.$2) | sort | .[length / 2 | floor]" "$1.json"; }

calculate() { jq -n "$1"; }

# note_value NAME FIELD VALUE: adds one run's figure.
note_value() { echo "{\"$2\":$3}" >>"$1.json"; }

wait_until() {
  for _ in $(seq 400); do
    "$@" && return
    sleep 0.05
  done
  echo "gave up waiting for: $*" >&2
  return 1
}

is_sampling() { opcontrol --session-dir="$1" --status | grep -q '^Daemon running'; }

await_sampling() {
  wait_until test -e "$1/samples/oprofiled.log"
  sleep 0.3
  wait_until is_sampling "$1"
}

# start_daemon SESSION OPTION...: its cost, from start to stop, goes to recorder.json.
start_daemon() {
  local session=$1
  shift
  rm -rf "$session"
  bench_measure recorder.json oprofiled --foreground --session-dir="$session" "$@" 2>daemon.err &
  recorder=$!
  await_sampling "$session"
}

# start_perf OPTION...: records the whole machine into perf.data, likewise.
start_perf() {
  rm -rf perf.data .debug
  bench_measure recorder.json perf record -q -o perf.data -a -e cpu-clock -F 997 "$@" &
  recorder=$!
  wait_until test -s perf.data
  sleep 0.3
}

# stop_recorder NAME: adds the recorder's cost to NAME.json.
stop_recorder() {
  kill -INT "$recorder"
  wait "$recorder"
  recorder=0
  cat recorder.json >>"$1.json"
}

# daemon_fact SESSION FIELD: from the status, after a dump.
daemon_fact() {
  opcontrol --session-dir="$1" --dump
  opcontrol --session-dir="$1" --status --json | jq ".daemon.$2"
}

bytes_under() { find "$@" -type f -printf '%s\n' | jq -s 'add // 0'; }
session_bytes() { bytes_under "$1" -path "$1/images" -prune -o; }

# Seconds that the kernel takes for one sample, with the given options of bench_floor. One
# measurement can be a third off.
kernel_floor() {
  for _ in 1 2 3 4 5; do bench_floor "$@"; done >floor.json
  median floor 'nanoseconds_per_sample / 1e9'
}

run_mixed() { "$mixed" "$@"; }

heading() {
  printf '\n%s\n%-58s %10s %10s %8s  %s\n' "$1" '' ours peer ratio target
}

verdict() { [[ $(calculate "$1") == true ]] && echo met || echo MISSED; }

# ratio LABEL OURS PEER MOST
ratio() {
  local value
  value=$(calculate "$2 / $3")
  printf '%-58s %10.4g %10.4g %8.3f  <= %-6s %s\n' "$1" "$2" "$3" "$value" "$4" \
    "$(verdict "$value <= $4")"
}

# figure LABEL OURS [PEER [RELATION LIMIT]]: a figure with a limit of its own, or none.
figure() {
  local peer='' target=''
  [[ -z ${3:-} ]] || peer=$(printf '%.4g' "$3")
  [[ -z ${4:-} ]] || target=$(printf '%s %-6s %s' "$4" "$5" "$(verdict "$2 $4 $5")")
  printf '%-58s %10.6g %10s %8s  %s\n' "$1" "$(printf '%.4g' "$2")" "$peer" '' "$target"
}
