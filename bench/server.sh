#!/usr/bin/env bash
# What the service costs a busy server: nginx, Python and PostgreSQL on loopback, under wrk.
# usage: bench/server.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$0")/common.sh"

postgres=$(find /usr/lib/postgresql -name pg_ctl -printf '%h\n' 2>/dev/null | sort -V | tail -n 1) || true
if [[ -z $postgres ]] || ! type nginx gunicorn wrk >/dev/null 2>&1; then
  # Debian starts these servers as it installs them, so that is left to the user.
  echo 'Skipped the busy server: it needs postgresql nginx-light gunicorn python3-psycopg2 wrk' >&2
  exit 0
fi

declare -i port=$((20000 + $$ % 3000 * 3))
export PGHOST=127.0.0.1 PGPORT=$((port + 2)) PGUSER=postgres
declare -a servers=()
kept_bpf_statistics=$(sysctl -n kernel.bpf_stats_enabled)
stop_servers() {
  sysctl -q kernel.bpf_stats_enabled="$kept_bpf_statistics"
  ((${#servers[@]} == 0)) || kill "${servers[@]}"
  clean_up
}
trap stop_servers EXIT

chmod 755 .
install -d -o nobody database
as_nobody=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
"${as_nobody[@]}" "$postgres/initdb" -N -U postgres database >initdb.log 2>&1
"${as_nobody[@]}" "$postgres/postgres" -D database -h 127.0.0.1 -k '' 2>postgres.log &
servers+=($!)
wait_until "$postgres/pg_isready" -q
"$postgres/psql" -q -c "CREATE TABLE lines AS SELECT n / 20 AS number, md5(n::text) AS item,
  n % 9973 AS price FROM generate_series(0, 99999) n; CREATE INDEX ON lines (number); ANALYZE"
PYTHONDONTWRITEBYTECODE=1 gunicorn --pythonpath "$bench_dir" -w 2 -b "127.0.0.1:$((port + 1))" \
  shop 2>gunicorn.log &
servers+=($!)
cat >nginx.conf <<END
daemon off; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen 127.0.0.1:$port; location / { proxy_pass http://127.0.0.1:$((port + 1)); } }
}
END
nginx -p "$PWD" -c nginx.conf -e nginx.log &
servers+=($!)
wait_until curl -sf --noproxy '*' -o /dev/null "http://127.0.0.1:$port"

cat >summary.lua <<'END'
function done(summary, latency)
  print(string.format('{"p99":%f,"rate":%f,"failed":%d}', latency:percentile(99) / 1e3,
    summary.requests / summary.duration * 1e6, summary.errors.status + summary.errors.timeout))
end
END
# load SECONDS NAME
load() { wrk -t 1 -c 8 -d "$1" -s summary.lua "http://127.0.0.1:$port" | tail -n 1 >>"$2.json"; }

# The totals so far, as JSON. The time of BPF programs is spent in other processes' interrupts.
read_totals() {
  local bpf
  bpf=$(cat "/proc/$(<session/lock)/fdinfo/"* 2>/dev/null | awk '$1 == "prog_id:" { id = $2 } $1 == "run_time_ns:" { time[id] = $2 }
    END { for (id in time) all += time[id]; printf "%.0f", all }') || true # Some close meanwhile.
  opcontrol --session-dir=session --dump
  opcontrol --session-dir=session --status --json | jq ".daemon | {samples, daemon: .cpu_seconds,
    bpf: ($bpf / 1e9), busy: $(awk '$1 == "cpu" { print ($2 + $3 + $4 + $7 + $8) / 100 }' /proc/stat)}"
}

# Not under bench_measure: its reading of smaps takes 1% of this machine, and a sixth more latency.
start_service() {
  rm -rf session
  oprofiled --foreground --session-dir=session --events=TIMER:99Hz --callgraph=4096 --no-cmdline \
    2>daemon.err &
  recorder=$!
  await_sampling session
}

stop_service() {
  opcontrol --session-dir=session --shutdown >/dev/null
  wait "$recorder"
  recorder=0
}

load 3 warming
for _ in $(seq "$repeats"); do
  load 10 alone
  start_service
  load 10 warming
  load 10 profiled
  sysctl -q kernel.bpf_stats_enabled=1
  read_totals >totals
  load 20 counted
  read_totals >>totals
  sysctl -q kernel.bpf_stats_enabled="$kept_bpf_statistics"
  stop_service
  load 10 alone
  jq -s --argjson interrupt "$(kernel_floor --registers)" '.[0] as $before | .[1] |
    with_entries(.value -= $before[.key]) | .kernel = .samples * $interrupt |
    .whole = .daemon + .bpf + .kernel' totals >>costs.json
done

heading 'nginx, Python and PostgreSQL under wrk, at 99 Hz with stacks and script frames'
figure 'Whole cost (% of the CPU time)' "$(median costs 'whole * 100 / .busy')" '' '<=' 0.5
figure "  of which, the daemon's" "$(median costs 'daemon * 100 / .busy')"
figure "  of which, its BPF programs'" "$(median costs 'bpf * 100 / .busy')"
ratio "For each sample, to the kernel's floor (us)" "$(median costs 'whole * 1e6 / .samples')" \
  "$(calculate "$(kernel_floor --stacks) * 1e6")" 1.4
figure "99th-percentile latency (ms), and the server's alone" "$(median profiled p99)" \
  "$(median alone p99)" '<=' "$(jq -s 'map(.p99) | max' alone.json)"
figure 'Requests a second' "$(median profiled rate)" "$(median alone rate)"
figure 'Requests that failed' "$(jq -s 'map(.failed) | add' alone.json profiled.json)" '' '<=' 0
opreport --session-dir=session --format=folded comm:gunicorn >python.folded
figure "Python's samples with script frames (%)" \
  "$(awk '{ all += $NF } /_\[j\]/ { named += $NF } END { print 100 * named / all }' python.folded)"
