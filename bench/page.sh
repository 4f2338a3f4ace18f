#!/usr/bin/env bash
# The report page of mixed.sh 10 with stacks: its size, the time to write it, and its pauses.
# usage: bench/page.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

start_daemon session --events=TIMER --callgraph=4096
run_mixed 10
stop_recorder daemon
start_perf --call-graph dwarf -z
run_mixed
stop_recorder perf
for _ in $(seq "$repeats"); do
  measure ours opreport --session-dir=session --format=html -o report.html
  measure peer perf report --stdio --no-inline --sort dso,sym
done

heading 'The page of mixed.sh 10 with stacks, beside perf report on mixed.sh 1'
figure 'Size (MB)' "$(calculate "$(bytes_under report.html) / 1e6")" '' '<' 5
figure '  pruned to get there (1 if so)' "$(grep -c pruned ours.err)"
ratio 'opreport --format=html (s)' "$(median ours wall)" "$(median peer wall)" 1
if ! command -v node >/dev/null || ! command -v "${CHROMIUM:-chromium}" >/dev/null; then
  echo 'The times in the browser need node and chromium.'
  exit
fi
node "$bench_dir/../report/html/test/pauses.js" report.html >pauses.json
# An answer within a tenth of a second feels immediate.
figure 'Slowest of 40 zooms, from click to frame (ms)' "$(median pauses slowestZoom)" '' '<=' 100
figure '  the median one (ms)' "$(median pauses medianZoom)"
figure 'Selecting a time (ms)' "$(median pauses selection)"
figure 'Opening the page (ms)' "$(median pauses opening)"
