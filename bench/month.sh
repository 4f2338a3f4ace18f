#!/usr/bin/env bash
# A flat report of 30 days of history, beside one of its last day. It needs 9 GB of disk.
# usage: bench/month.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

start_daemon session --events=TIMER --callgraph=4096
run_mixed 3
stop_recorder source
last_day=$(bench_day session month 30)
for _ in $(seq $((3 * repeats))); do
  measure month opreport --session-dir=month -l --merge=all
  measure day opreport --session-dir=month -l --merge=all "since:@$last_day"
done
heading '30 days of 8 busy CPUs at 99 Hz'
ratio 'opreport -l for all, to that for the last day (s)' "$(median month wall)" "$(median day wall)" 5
figure 'Size of the samples (MB)' "$(calculate "$(session_bytes month) / 1e6")"
figure "  of which, the days' summaries" "$(calculate "$(bytes_under month -name '*.sum') / 1e6")"
