// PHP, Ruby and Perl as they are deployed: with their compilers, under FPM, and on real programs.
#include <fmt/format.h>

#include <filesystem>

#include "libop/base/files.h"
#include "tests/e2e/scripts/backtraces.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

constexpr std::string_view kOpcache =
    " -d opcache.enable_cli=1 -d opcache.file_update_protection=0 -d opcache.jit_buffer_size=8M"
    " -d opcache.jit=";

// Of all samples, those whose script frame stands for generated code.
double share_in_compiled_code(const TestSession& session) {
  const Folded mixed = session.folded();
  const auto native = static_cast<double>(session.folded("--frames=native").self("[anon]"));
  return (native - static_cast<double>(mixed.self("[anon]"))) / static_cast<double>(mixed.total());
}

// Of the samples that have script frames, which most must.
void expect_whole_stacks(const TestedLanguage& language, const TestSession& session) {
  std::map<std::string, Seen> seen = scripts_in(language, session);
  const double without = seen[""].seconds;
  seen.erase("");
  double all = 0;
  double whole = 0;
  for (const auto& [function, each] : seen) {
    all += each.seconds;
    whole += each.whole_seconds;
  }
  CHECK(all > 2 * without);
  CHECK(whole >= 0.99 * all);
  const Folded folded = session.folded();
  CHECK(folded.through("[unreadable]_[j]") <= folded.total() / 100);
}

#if defined(__x86_64__)

TEST_CASE("code that opcache has compiled has PHP's frames", "[any-php]") {
  const TestedLanguage php = TestedLanguage::named("php");
  NEEDS_FRAMES_OF(php);
  const std::string mode = GENERATE("tracing", "function");
  const Recorded session(fmt::format("-g -e TIMER {}{}{}{}", php.program, kOpcache, mode,
                                     php.script("0.1 warm_up methods callback generator")));
  expect_backtraces(php, session, session.operf.out, 3);
  CHECK(share_in_compiled_code(session) > 0.2);
}

TEST_CASE("PHP's stacks are whole in a compiled regular expression", "[any-php]") {
  const TestedLanguage php = TestedLanguage::named("php");
  NEEDS_FRAMES_OF(php);
  const Recorded session("-g -e TIMER " + php.program + R"( -r '
      $text = str_repeat("some words 123 ", 20000);
      for ($i = 0; $i < 200; ++$i) preg_match_all("/(\w+)\s+(?:x|\d{4})/", $text);')");
  expect_whole_stacks(php, session);
  CHECK(share_matching(session.folded(), "preg_match_all_[j]",
                       "_start;*;{main}_J;preg_match_all_J;*") >= 0.99);
}

TEST_CASE("code that YJIT has compiled has Ruby's frames", "[yjit]") {
  const TestedLanguage ruby = TestedLanguage::named("ruby");
  NEEDS_FRAMES_OF(ruby);
  const Recorded session(
      fmt::format("-g -e TIMER {} --yjit --yjit-call-threshold=1{}", ruby.program,
                  ruby.script("0.1 warm_up methods callback threads fibonacci")));
  expect_backtraces(ruby, session, session.operf.out, 4);
  CHECK(share_in_compiled_code(session) > 0.005);
  CHECK(share_matching(session.folded(), "Object#fibonacci_[j]",
                       "_start;*;<main>_J;*;Object#fibonacci_J") >= 0.8);
}

#endif

TEST_CASE("FPM's workers have PHP's frames") {
  const TestedLanguage php = TestedLanguage::named("php");
  NEEDS_FRAMES_OF(php);
  const std::string fpm =
      output_of(php.program + R"( -r 'printf("/usr/sbin/php-fpm%.3s", PHP_VERSION);')");
  NEEDS_PROGRAM(fpm);
  NEEDS_PROGRAM("cgi-fcgi");
  const TempDir directory;
  directory.write("fpm.conf", fmt::format("[global]\nerror_log={0}/log\n[pool]\nlisten={0}/socket\n"
                                          "pm=static\npm.max_children=2\n",
                                          directory.path()));
  // The second worker runs code that the first has put in their shared memory.
  directory.write("serve.sh",
                  fmt::format(R"({} -F -R -y fpm.conf{}tracing &
      until [ -S socket ]; do kill -0 $! || exit; sleep 0.05; done
      for shapes in warm_up methods callback generator; do
        SCRIPT_FILENAME={} REQUEST_METHOD=GET QUERY_STRING=0.1,$shapes cgi-fcgi -bind -connect socket
      done
      kill $!; wait)",
                              fpm, kOpcache, quote(source_path("tests/workloads/scripts.php"))));
  const Recorded session("-g -e TIMER sh serve.sh", directory.path());
  expect_backtraces(php, session, session.operf.out, 3);
}

TEST_CASE("allocations have the frames of PHP, Ruby and Perl") {
  const auto [name, program, function] = GENERATE(table<std::string, std::string, std::string>(
      {{"php", R"(-r 'function big() { return str_repeat("x", 50000000); } big();')", "big_[j]"},
       {"ruby", R"(-e 'def big = "x" * 50_000_000; sleep 0.3; big')", "Object#big_[j]"},
       {"perl", R"(-e 'sub big { my $text = "x" x shift } big(5e7)')", "main::big_[j]"}}));
  const TestedLanguage language = TestedLanguage::named(name);
  NEEDS_FRAMES_OF(language);
  const Recorded session(fmt::format("--heap {} {}", language.program, program));
  CHECK(session.folded("event:HEAP_ALLOCATED").through(function) >= 45'000'000);
}

TEST_CASE("RDoc's stacks are whole", "[any-ruby]") {
  const TestedLanguage ruby = TestedLanguage::named("ruby");
  NEEDS_FRAMES_OF(ruby);
  const TempDir directory;
  const Recorded session(fmt::format(R"(-g -e TIMER {} -e 'sleep 0.3; require "rdoc/rdoc"
          RDoc::RDoc.new.document ["-q", "--ri", "-o", "out", $:.resolve_feature_path("optparse")[1]]')",
                                     ruby.program),
                         directory.path());
  expect_whole_stacks(ruby, session);
  CHECK(session.folded().through("RDoc::RDoc#parse_file_[j]") > 20);
}

TEST_CASE("pod2man's stacks are whole", "[any-perl]") {
  const TestedLanguage perl = TestedLanguage::named("perl");
  NEEDS_FRAMES_OF(perl);
  const Recorded session(fmt::format(
      R"(-g -e TIMER {0} {1} $(for i in 1 2 3 4 5; do {0} -MConfig -e 'print "$Config{{privlibexp}}/CPAN.pm /dev/null "'; done))",
      perl.program, std::filesystem::path(perl.program).replace_filename("pod2man").string()));
  expect_whole_stacks(perl, session);
  CHECK(session.folded().through("Pod::Simple::BlackBox::parse_lines_[j]") > 20);
}

}  // namespace
}  // namespace oprof::test
