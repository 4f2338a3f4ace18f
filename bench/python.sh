#!/usr/bin/env bash
# What Python's frames cost the program, beside py-spy, and the daemon, beside native samples.
# usage: bench/python.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"
# shellcheck source=bench/runtimes-common.sh
source "$bench_dir/runtimes-common.sh"

work=(/usr/bin/python3 "$bench_dir/python-work.py" 12)

heading 'Python at 997 Hz with stacks'
if command -v py-spy >/dev/null; then
  for _ in $(seq $((3 * repeats))); do
    time_work alone "${work[@]}"
    time_work ours operf -g -e TIMER:997Hz "${work[@]}"
  done
  # Once is enough: it slows the program down many times.
  time_work peer py-spy record --native --rate 997 --format raw --output spy.txt -- "${work[@]}"
  figure 'The program alone (s)' "$(median alone seconds)"
  ratio 'Time added, beside py-spy record --native (s)' "$(time_added ours)" "$(time_added peer)" 0.1
else
  echo 'py-spy is not installed, so the time added to the program is not compared'
fi

compare_samples_with_mixed /usr/bin/python3 "$bench_dir/python-work.py" 120
