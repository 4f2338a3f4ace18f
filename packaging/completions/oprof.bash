# shellcheck shell=bash
# Completion for every oprof command. Options come from --help, so they cannot fall behind.

_oprof_options() {
  "$1" --help 2>/dev/null | sed -nE 's/^ {2}(-., | {4})(--[[:alnum:]-]+=?).*/\2/p'
}

_oprof_events() {
  ophelp 2>/dev/null | sed -nE 's/^([^[:space:]]+): \(counter.*/\1/p'
}

# The profiles of the session directory that the words so far choose.
_oprof_sessions() {
  local word path directory=${OPROFILE_SESSION_DIR:-}
  for word in "$@"; do
    case $word in
      --session-dir=*) directory=${word#*=} ;;
      --history) directory=/var/lib/oprofile-history ;;
    esac
  done
  [[ -z $directory && -d oprofile_data ]] && directory=oprofile_data
  for path in "${directory:-/var/lib/oprofile}"/samples/*/; do
    [[ -d $path ]] && basename -- "$path"
  done
}

# Offers the lines on stdin. They are names from disk, so they are never expanded.
_oprof_offer() {
  local typed=$1 kept=${2-} word
  while IFS= read -r word; do
    [[ $word == "$typed"* ]] && COMPREPLY+=("$kept$word")
  done
}

_oprof_files() {
  compopt -o filenames 2>/dev/null
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$1" -- "$2")
}

# Completes the last item of a comma list, from the lines on stdin.
_oprof_list() {
  local last=${1##*,}
  _oprof_offer "$last" "${1%"$last"}"
}

_oprof_value() {
  local option=$1 value=$2 choices
  case $option in
    --event | --events) _oprof_list "$value" < <(_oprof_events) ;;
    --separate) choices='none library kernel thread cpu all' ;;
    --merge) choices='cpu tid tgid lib unitmask all' ;;
    --sort) choices='sample total image app-name symbol debug vma' ;;
    --check) choices='memory threads drd' ;;
    --frames) choices='mixed native' ;;
    --demangle) choices='none normal smart' ;;
    --format) choices='text json csv folded pprof perfetto firefox callgrind llvm-sample gcc-afdo bolt massif html' ;;
    --group-by) choices='process thread cpu comm cgroup command context host object event label:' ;;
    --*-dir | --*-dirs | --*-directory | --image-path | --root) _oprof_files -d "$value" ;;
    --*-file | --credentials | --output | --vmlinux | --executable | --image) _oprof_files -f "$value" ;;
  esac
  [[ -n ${choices-} ]] && _oprof_list "$value" <<<"${choices// /$'\n'}"
}

_oprof_specification() {
  local current=$1
  shift
  case $current in
    session:* | session-exclude:*) _oprof_list "${current#*:}" < <(_oprof_sessions "$@") ;;
    event:*) _oprof_list "${current#*:}" < <(_oprof_events) ;;
    archive:* | *image:* | image-exclude:*) _oprof_files -f "${current#*:}" ;;
    *:*) ;;
    *)
      _oprof_offer "$current" < <(printf '%s:\n' archive cgroup comm count cpu event host image \
        image-exclude label lib-image session session-exclude since tgid tid tree unit-mask until)
      _oprof_files -f "$current"
      ;;
  esac
}

_oprof() {
  # Bash splits words at "=" and ":" too, so split the line again, at spaces alone.
  local line=${COMP_LINE:0:COMP_POINT} words
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  local command=${words[0]##*/} current=${words[-1]} previous=${words[-2]-}
  COMPREPLY=()

  if [[ $current == --*=* ]]; then
    _oprof_value "${current%%=*}" "${current#*=}"
  elif [[ $current == -* ]]; then
    _oprof_offer "$current" < <(_oprof_options "${words[0]}")
  elif [[ $previous == -e && $command =~ ^(opcontrol|operf|ocount|oprofiled)$ ]]; then
    _oprof_value --events "$current"
  else
    case $command in
      opcontrol | oprofiled | opserve) ;;
      ophelp) _oprof_offer "$current" < <(_oprof_events) ;;
      opimport | op_import) _oprof_files -f "$current" ;;
      operf | ocount)
        [[ -n $current ]] && _oprof_files -c "$current"
        _oprof_files -f "$current"
        ;;
      *) _oprof_specification "$current" "${words[@]}" ;;
    esac
  fi
  [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *[=:] ]] && compopt -o nospace 2>/dev/null
  return 0
}

complete -F _oprof ocount op_import opannotate oparchive opcontrol operf opgprof ophelp opimport \
  opreport oprofiled opserve opship opstack optop
