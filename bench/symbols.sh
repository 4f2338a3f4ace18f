#!/usr/bin/env bash
# The recorder's memory for a program of 2 million functions, each with an unwind entry.
# usage: bench/symbols.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

awk 'BEGIN {
  for (i = 0; i < 2000000; i++) {
    name = sprintf("_ZN7company7product12module%06d10Class%05d7processEv", i % 999983, i % 99991)
    printf ".globl %s\n.type %s,@function\n%s:\n.cfi_startproc\n", name, name, name
    printf "nop\nret\n.cfi_endproc\n.size %s,.-%s\n", name, name
  }
  print ".section .note.GNU-stack,\"\",@progbits"
}' | as -o functions.o
echo 'int main(void) { for (volatile long i = 0; i < 3000000000; i++); }' >main.c
cc -O1 -o large main.c functions.o

for _ in $(seq "$repeats"); do
  BENCH_MEMORY_ONLY=1 start_daemon session --events=TIMER --callgraph=4096
  ./large
  stop_recorder large
done
heading "A program of 2 million symbols ($(($(stat -c %s large) / 1000000)) MB), with stacks"
figure 'Peak memory, rings and helper included (MiB)' "$(median large peak_mib)" '' '<=' 150
opreport --session-dir=session --format=folded comm:large >large.folded
figure 'Its samples in main, with their callers (%)' \
  "$(awk '{ all += $NF } /;_start;.*;main[; ]/ { named += $NF } END { print 100 * named / all }' large.folded)" '' '>=' 99
