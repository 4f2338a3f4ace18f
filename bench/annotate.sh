#!/usr/bin/env bash
# The assembly of cc1plus's 20 hottest functions, from the same samples, by us and by perf.
# usage: bench/annotate.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

start_perf --sample-cpu
run_mixed 1
stop_recorder perf
opimport --session-dir=session perf.data 2>/dev/null

# perf cannot annotate a function without a name, so those are passed over.
hottest=$(opreport --session-dir=session -l -x --merge=all --demangle=none --format=json cc1plus |
  jq -r '[.rows[].symbol | select(startswith("[") | not)][:20] | join(",")')
for _ in $(seq "$repeats"); do
  measure ours opannotate --session-dir=session --assembly --demangle=none -x -i "$hottest" cc1plus
  # perf annotate takes one symbol a run.
  # shellcheck disable=SC2016
  measure peer bash -c 'for symbol in ${0//,/ }; do
    perf annotate --stdio --no-demangle -d cc1plus -s "$symbol"; done' "$hottest"
done

heading "Assembly of cc1plus's 20 hottest functions, beside perf annotate --stdio"
ratio 'opannotate --assembly (s)' "$(median ours wall)" "$(median peer wall)" 0.2
figure 'Functions shown' "$(grep -c ' total: ' ours.out)" "$(grep -c 'Source code & Disassembly' peer.out)"
