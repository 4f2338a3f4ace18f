#!/usr/bin/env bash
# What Java's frames cost the program, beside the flight recorder, and the daemon, beside native
# samples; and how many of a javac's stacks are whole.
# usage: bench/java.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"
# shellcheck source=bench/runtimes-common.sh
source "$bench_dir/runtimes-common.sh"

javac -d . "$bench_dir/JavaWork.java"
work=(-cp . JavaWork 600)
# The flight recorder with only its sampler, at its shortest period.
cat >fastest.jfc <<'END'
<configuration version="2.0">
  <event name="jdk.ExecutionSample">
    <setting name="enabled">true</setting>
    <setting name="period">1 ms</setting>
  </event>
</configuration>
END

heading 'Java at 997 Hz with stacks'
for _ in $(seq $((3 * repeats))); do
  time_work alone java "${work[@]}"
  time_work ours operf -g -e TIMER:997Hz java "${work[@]}"
  time_work peer java -XX:StartFlightRecording=settings=fastest.jfc,filename=peer.jfr "${work[@]}"
done
figure 'The program alone (s)' "$(median alone seconds)"
ratio "Time added, beside the flight recorder's (s)" "$(time_added ours)" "$(time_added peer)" 1

compare_samples_with_mixed java -cp . JavaWork 1800

mkdir sources
for number in $(seq 1500); do
  sed "s/Methods/Methods$number/g" "$bench_dir/../tests/workloads/Methods.java" >"sources/Methods$number.java"
done
operf -g -e TIMER:997Hz javac -d classes sources/*.java 2>/dev/null
figure 'Whole stacks in a javac of 1,500 files (%)' "$(opreport --format=folded |
  awk '{ all += $NF } !/\[truncated\]/ { whole += $NF } END { print 100 * whole / all }')" '' '>=' 99
