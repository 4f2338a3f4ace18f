#!/usr/bin/env bash
# What operf adds to the time of the engines that it runs, on SQLite's shell and on a small program.
# usage: bench/engines.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

source_file=$bench_dir/../tests/workloads/exact.c
gcc -O1 -g -pthread -o exact "$source_file"
gcc -O0 --coverage -o covered "$source_file" -lpthread
query="with recursive n(i) as (select 1 union all select i + 1 from n limit ${BENCH_ROWS:-30000})
  select count(*) from (select printf('%x', i * 7919 % 10007) as s from n order by s)"
mapfile -t walks < <(yes columns | head -n 30)

# beside LABEL OPERF_OPTION 'ENGINE...' COMMAND...
beside() {
  local label=$1 option=$2 engine=$3
  shift 3
  rm -f ours.json peer.json
  for _ in $(seq "$repeats"); do
    rm -rf oprofile_data ./*.gcda
    measure ours operf "$option" "$@"
    measure peer bash -c "$engine" - "$@"
  done
  ratio "$label (s)" "$(median ours wall)" "$(median peer wall)" 1.1
}

callgrind='valgrind --tool=callgrind --cache-sim=yes --branch-sim=yes --dump-instr=yes
  --separate-callers=31 --D1=32768,8,64 --I1=32768,8,64 --LL=8388608,16,64 "$@"'
callgrind=${callgrind//$'\n'/}

heading 'Exact engines under operf, beside the engine alone'
beside '--simulate, the matrix' --simulate "$callgrind" ./exact rows columns
beside '--simulate, sqlite3' --simulate "$callgrind" sqlite3 :memory: "$query"
beside '--check=memory, sqlite3' --check=memory 'valgrind --leak-check=full "$@"' sqlite3 :memory: "$query"
beside '--coverage, the matrix' --coverage '"$@" && gcov --json-format ./*.gcda' ./covered "${walks[@]}"
