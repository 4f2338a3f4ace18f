#!/usr/bin/env bash
# What calls:FILE:GLOB adds to each call of a program that does nothing else, beside ltrace -c.
# usage: bench/calls.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

cc -O2 -o calls "$bench_dir/calls.c"

# time_calls NAME FUNCTION CALLS [RECORDER...]: microseconds a call, by the program's own clock.
time_calls() {
  local name=$1 function=$2 calls=$3
  shift 3
  measure "$name-run" "$@" ./calls "$function" "$calls"
  note_value "$name" each "$(cat "$name-run.out")"
}

# time_ours NAME FUNCTION FILE [OPTION...]
time_ours() {
  time_calls "$1" "$2" 100000 operf "${@:4}" -e "calls:$3:$2"
  note_value counted share "$(opreport --session-dir=oprofile_data --calls --format=json |
    jq '[.rows[0].callers[] | select(.symbol == "main").calls] | add / 100000')"
}

added() { calculate "$(median "$1" each) - $(median "$2" each)"; }

for _ in $(seq "$repeats"); do
  time_calls job job 100000
  time_ours our-job job ./calls
  time_ours our-stacks job ./calls -g
  time_calls ltrace-job job 5000 ltrace -c -o /dev/null -L -x job
  time_calls getenv getenv 100000
  time_ours our-getenv getenv libc.so.6
  time_calls ltrace-getenv getenv 5000 ltrace -c -o /dev/null -e getenv
done

heading 'Timed calls, in microseconds a call'
ratio "Added to a program's function, beside ltrace -c" \
  "$(added our-job job)" "$(added ltrace-job job)" 0.1
ratio 'Added to getenv, beside ltrace -c' \
  "$(added our-getenv getenv)" "$(added ltrace-getenv getenv)" 0.1
figure "Added to a program's function, with whole stacks" "$(added our-stacks job)"
figure 'Share of the calls that were counted, at worst' \
  "$(jq -s 'map(.share) | min' counted.json)" '' '>=' 1
