#!/usr/bin/env bash
# What Ruby's frames cost the program, beside rbspy; and what those of Ruby, PHP, Perl and Node
# cost the daemon, beside native samples.
# usage: bench/scripts.sh [BIN_DIRECTORY]
set -euo pipefail
# shellcheck source=bench/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"
# shellcheck source=bench/runtimes-common.sh
source "$bench_dir/runtimes-common.sh"

work=(/usr/bin/ruby "$bench_dir/ruby-work.rb" 30)

heading 'Ruby at 997 Hz with stacks'
if command -v rbspy >/dev/null; then
  for _ in $(seq $((3 * repeats))); do
    time_work alone "${work[@]}"
    time_work ours operf -g -e TIMER:997Hz "${work[@]}"
    time_work peer rbspy record --silent --rate 997 --file spy.svg --raw-file spy.gz -- "${work[@]}"
  done
  figure 'The program alone (s)' "$(median alone seconds)"
  ratio 'Time added, beside rbspy record (s)' "$(time_added ours)" "$(time_added peer)" 0.1
else
  echo 'rbspy is not installed, so the time added to the program is not compared'
fi
compare_samples_with_mixed /usr/bin/ruby "$bench_dir/ruby-work.rb" 90

heading 'PHP at 997 Hz with stacks'
compare_samples_with_mixed /usr/bin/php "$bench_dir/php-work.php" 4000

heading 'Perl at 997 Hz with stacks: pod2man'
pod=$(/usr/bin/perl -MConfig -e 'print "$Config{privlib}/CPAN.pm"')
mapfile -t pods < <(for _ in $(seq 20); do printf '%s\n' "$pod" /dev/null; done)
compare_samples_with_mixed /usr/bin/pod2man "${pods[@]}"

heading 'Node at 997 Hz with stacks'
compare_samples_with_mixed node "$bench_dir/node-work.js" 5000
