#!/usr/bin/env bash
# How often opreport --fail-above=10 fails an unchanged program, and one with 20% more to do.
# usage: bench/gate.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

# Every pair of recordings is compared, so a few give hundreds of verdicts.
declare -i recordings=$((4 * repeats)) steps=150000000

cat >work.c <<'END'
#include <stdlib.h>
int main(int argc, char** argv) {
  unsigned long state = argc;
  for (long step = atol(argv[1]); step > 0; --step) state = state * state + step;
  return state == 0;
}
END
gcc -O1 work.c -o work

# failures KIND: the percentage of the pairs of an unchanged and a KIND recording that fail.
failures() {
  local -i failed=0 pairs=0 status before after
  for before in $(seq $recordings); do
    for after in $(seq $recordings); do
      [[ $1-$after != "same-$before" ]] || continue
      status=0
      opreport --session-dir="$1-$after" --fail-above=10 \
        '{' "session:$PWD/same-$before" '}' '{' '}' &>verdict.txt || status=$?
      ((status == 0 || status == 3)) || { cat verdict.txt >&2 && return 1; }
      failed+=$((status == 3))
      pairs+=1
    done
  done
  calculate "100 * $failed / $pairs"
}

for turn in $(seq $recordings); do
  operf --session-dir="same-$turn" --repeat=5 ./work $steps &>operf.txt
  operf --session-dir="slower-$turn" --repeat=5 ./work $((steps * 6 / 5)) &>operf.txt
done
false_alarms=$(failures same)
caught=$(failures slower)
heading "The gate, on five runs a side"
figure "Unchanged, and failed (%)" "$false_alarms" '' '<' 1
figure "20% slower, and failed (%)" "$caught" '' '>=' 95
