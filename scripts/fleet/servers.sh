# shellcheck shell=bash
# A scratch directory and private servers, for the scripts that need a fleet. All go on exit.

scratch=$(mktemp -d)
declare -A children=() # Their pids, by name.

stop_children() {
  kill -KILL "${children[@]}" 2>/dev/null || true
  wait 2>/dev/null
  rm -rf "$scratch"
}
trap stop_children EXIT
trap 'exit 0' INT TERM

# kill_child NAME
kill_child() {
  kill -KILL "${children[$1]}" 2>/dev/null || true
  wait "${children[$1]}" 2>/dev/null || true
  unset "children[$1]"
}

# start_clickhouse DIRECTORY: the directory is also its name. DIRECTORY/url holds its address.
start_clickhouse() {
  rm -f "$1/url"
  "$(dirname "${BASH_SOURCE[0]}")/../clickhouse" "$1" &
  children[$1]=$!
  until [[ -e $1/url ]]; do
    kill -0 $! || { cat "$1/server.log" >&2 && return 1; }
    sleep 0.05
  done
}
