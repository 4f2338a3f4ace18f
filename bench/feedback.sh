#!/usr/bin/env bash
# Rebuilds a real program with each of our profiles, and states the gain, whatever it is. The program
# is zlib's "enough", which searches all Huffman codes. It is timed on other input than it ran on.
# usage: bench/feedback.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

cp /usr/share/doc/zlib1g-dev/examples/enough.c .
bolt=$(compgen -c llvm-bolt | grep -xE 'llvm-bolt(-[0-9]+)?' | tail -n 1)

# profile PROGRAM FORMAT FILE
profile() {
  measure recording operf -e TIMER:5000Hz "./$1" 200 9 15
  opreport --session-dir=oprofile_data --format="$2" -o "$3" "./$1"
}

clang -O2 -g -fdebug-info-for-profiling enough.c -o clang-before
profile clang-before llvm-sample enough.prof
clang -O2 -g -fprofile-sample-use=enough.prof enough.c -o clang-after

gcc -O2 -g -Wl,--emit-relocs enough.c -o gcc-before
profile gcc-before gcc-afdo enough.afdo
gcc -O2 -g -fauto-profile=enough.afdo enough.c -o gcc-after

opreport --session-dir=oprofile_data --format=bolt -o enough.fdata ./gcc-before
measure bolting "$bolt" gcc-before -o bolt-after -data=enough.fdata -reorder-blocks=ext-tsp \
  -reorder-functions=hfsort -split-functions

for _ in $(seq "$repeats"); do
  for program in clang-before clang-after gcc-before gcc-after bolt-after; do
    measure "$program" "./$program" 286 9 15
    cmp "$program.out" clang-before.out
  done
done

# gain LABEL AFTER BEFORE
gain() {
  figure "$1" "$(median "$2" cpu)" "$(median "$3" cpu)"
  figure '  percent saved' "$(calculate "100 - 100 * $(median "$2" cpu) / $(median "$3" cpu)")"
}

heading 'Feedback for compilers: seconds of CPU with our profile, beside plain -O2'
gain 'clang -fprofile-sample-use' clang-after clang-before
gain 'gcc -fauto-profile' gcc-after gcc-before
gain 'BOLT, on the build of gcc' bolt-after gcc-before
