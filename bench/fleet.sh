#!/usr/bin/env bash
# What a fleet stores, what opship costs, and how long its questions take. The hosts are made from
# four recordings of $BENCH_FLEET_ROUNDS (2) rounds of mixed.sh; there are $BENCH_FLEET_HOSTS (1000).
# usage: bench/fleet.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"
declare -i hosts=${BENCH_FLEET_HOSTS:-1000} rounds=${BENCH_FLEET_ROUNDS:-2} server shipper

"$bench_dir/../scripts/clickhouse" server &
server=$!
trap 'kill -KILL "$server"; clean_up 2>/dev/null' EXIT
wait_until test -e server/url
url=$(<server/url)
sql() { curl --silent --show-error --fail-with-body --noproxy '*' "$url" --data-binary "$1"; }

heading 'A host that ships, at 99 Hz with stacks'
start_daemon history --events=TIMER:99Hz --callgraph=4096 --no-cmdline
bench_measure shipper.json opship --session-dir=history --to="$url" 2>opship.err &
shipper=$!
run_mixed $((6 * rounds))
stop_recorder daemon
kill -INT "$shipper"
wait "$shipper"
ratio "opship's CPU seconds, beside the daemon's" "$(median shipper cpu)" "$(median daemon cpu)" 0.25
figure "opship's peak memory (MiB)" "$(median shipper peak_mib)" '' '<=' 64

for session in mixed{1..4}; do
  measure recording operf --session-dir="$session" --system-wide --callgraph --events=TIMER:997Hz "$mixed" "$rounds"
done
measure recording operf --session-dir=steady --callgraph --events=TIMER:997Hz \
  sh -c "seq $((3000000 * rounds)) | xz -6 -T1"
hour=$((EPOCHSECONDS / 3600 * 3600 - 3600))
server_seconds() { awk '{ print ($14 + $15) / 100 }' "/proc/$server/stat"; }
# make_fleet DATABASE HOSTS SESSION...: with its parts merged, as they are after some minutes.
make_fleet() {
  bench_fleet "$url" "$1" "$2" "$hour" "${@:3}"
  for table in samples names origins; do sql "OPTIMIZE TABLE $1.$table FINAL"; done
}
stored_bytes() { sql "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = '$1'"; }
before=$(server_seconds)
samples=$(make_fleet fleet "$hosts" mixed?)
ingestion=$(calculate "$(server_seconds) - $before")
make_fleet tenth $((hosts / 10)) mixed? >/dev/null
steady_samples=$(make_fleet steady $((hosts / 10)) steady)

minute=(host:host-0 "since:@$hour" "until:@$((hour + 60))")
for _ in $(seq "$repeats"); do
  measure flame opreport --fleet="$url" --database=fleet --format=folded "since:@$hour" "until:@$((hour + 3600))"
  measure bare curl --silent --fail --noproxy '*' "$url" --data-binary "
    SELECT callers, leaf, sum(samples), sum(weight) FROM fleet.samples
    WHERE kind = 1 AND hour = $((hour / 3600)) GROUP BY callers, leaf FORMAT Native"
  for database in fleet tenth fleet tenth fleet tenth; do
    measure "one-in-$database" opreport --fleet="$url" --database="$database" --format=folded "${minute[@]}"
  done
done
[[ $(awk '{ n += $NF } END { print n }' flame.out) == "$samples" ]] || {
  echo "The flame graph does not hold the $samples samples that were shipped" >&2
  exit 1
}

heading "$hosts hosts, with $samples samples in an hour"
figure 'Stored bytes for a sample, with names' "$(calculate "$(stored_bytes fleet) / $samples")" '' '<=' 5
figure '  for a tenth as many hosts whose stacks repeat (xz)' \
  "$(calculate "$(stored_bytes steady) / $steady_samples")" '' '<=' 5
figure "The server's CPU to take and merge a sample (microseconds)" "$(calculate "$ingestion * 1e6 / $samples")"
ratio 'Flame graph of all (seconds), beside a bare SQL sum' "$(median flame wall)" "$(median bare wall)" 2
ratio 'One host for a minute (seconds), beside a tenth of the fleet' \
  "$(median one-in-fleet wall)" "$(median one-in-tenth wall)" 1.5
