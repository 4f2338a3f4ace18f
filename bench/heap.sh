#!/usr/bin/env bash
# What libopheap.so adds to programs that allocate, beside glibc alone and heaptrack.
# usage: bench/heap.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

workloads=$bench_dir/../tests/workloads
g++ -O2 -g -pthread "$workloads/heap.cpp" -o heap
# Nearly all that this does is to make and free objects, each by malloc.
export PYTHONMALLOC=malloc PYTHONHASHSEED=0
cat >objects.py <<'END'
import ast, sys
text = open(ast.__file__).read()
for _ in range(int(sys.argv[1])):
    ast.dump(ast.parse(text))
END

# The timer's rate is low, so that what is added is the heap's.
sampled=(operf --heap -g -e TIMER:10Hz)

# time_alone NAME [RECORDER...] -- COMMAND...: the command's own cost, without the recorder's.
time_alone() {
  local name=$1 words=()
  shift
  while [[ $1 != -- ]]; do words+=("$1") && shift; done
  shift
  "${words[@]}" bench_measure cost.json "$@" >/dev/null 2>"$name.err"
  cat cost.json >>"$name.json"
}

loop=(./heap churn 50000000 64)
# shellcheck disable=SC2034 # These two are used by name.
short_loop=(./heap churn 2000000 64)
python=(/usr/bin/python3 objects.py 30)
# shellcheck disable=SC2034
query=(sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
  select count(*) from (select printf("%d-%s", i, hex(i)) text from n order by text)')
for _ in $(seq "$repeats"); do
  time_alone loop -- "${loop[@]}"
  time_alone our-loop "${sampled[@]}" -- "${loop[@]}"
  time_alone python -- "${python[@]}"
  time_alone our-python "${sampled[@]}" -- "${python[@]}"
  # Both tools do much of their work in a process of their own, so these are timed whole.
  for name in short_loop query; do
    declare -n command=$name
    measure "$name" "${command[@]}"
    measure "our-$name" operf --heap=1 "${command[@]}"
    measure "heaptrack-$name" heaptrack -o heaptrack "${command[@]}"
  done
done

added() { calculate "$(median "$1-$2" wall) - $(median "$2" wall)"; }

heading 'Heap profiles, in seconds'
ratio 'A loop of malloc and free, sampled, to glibc alone' \
  "$(median our-loop cpu)" "$(median loop cpu)" 1.5
ratio 'Python parsing its own source, sampled, to alone' \
  "$(median our-python cpu)" "$(median python cpu)" 1.03
ratio 'Added to the loop by --heap=1, beside heaptrack' \
  "$(added our short_loop)" "$(added heaptrack short_loop)" 1
ratio 'Added to a query of SQLite by --heap=1, beside heaptrack' \
  "$(added our query)" "$(added heaptrack query)" 1
