#include "events/open.h"
#include "events/resolve.h"
#include "libop/base/text.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

using Catch::Contains;

bool knows_skylake() { return run("ophelp -c skl -r").status == 0; }

TEST_CASE("every event that ophelp lists can really be sampled") {
  NEEDS_ROOT();
  const std::string list = output_of("ophelp");
  CHECK_THAT(list, Catch::StartsWith("oprofile: available events for CPU type \""));
  CHECK_THAT(list, Contains("\nTIMER: (counter: all)\n\t"));
  CHECK(output_of("opcontrol --list-events") == list);
  const auto lines = split(list, '\n');
  for (std::size_t at = 0; at + 2 < lines.size(); ++at) {
    const std::size_t end = lines[at].find(": (counter: ");
    if (end == std::string_view::npos || lines[at + 2].starts_with("\tUnit masks")) continue;
    const std::string name(lines[at].substr(0, end));
    const ResolvedEvent event = resolve_events({name}, {.strict = true}).events.at(0);
    for (Encoding encoding : event.encodings) {
      encoding.attr.disabled = 1;
      CHECK_NOTHROW(open_event(event.event, encoding.attr, {.pid = 0}));
    }
  }
}

TEST_CASE("ophelp says why it leaves events out") {
  CHECK_THAT(output_of("ophelp --cpu-type timer"),
             Catch::Matches("[^]*\nNot available here\n[^]*L2_CACHE_MISS[^]*counters[^]*"));
}

TEST_CASE("ophelp answers for another CPU") {
  NEEDS_SYSFS();  // Newer versions of libpfm4 encode nothing without it.
  SKIP_UNLESS(knows_skylake(), "libpfm4 has x86's tables only on x86");
  const auto ask = [](const std::string& arguments) {
    return output_of("ophelp --cpu-type i386/skylake " + arguments);
  };
  CHECK_THAT(ask(""), Contains("\tUnit masks (default 0x1)\n\t----------\n"
                               "\t0x01: (name=replacement) "));
  CHECK(ask("-r") == "Intel Skylake\n");
  CHECK(ask("-d") == "CPU_CLK_UNHALTED:997Hz:0:1:1\n");
  CHECK(ask("l2_rqsts") == "36\n");
  CHECK(ask("-u L1D:9000") == "1\n");
  CHECK(ask("-E UOPS_ISSUED:9000:stall_cycles") == std::to_string(0x1800000) + "\n");
  CHECK(ask("-e CPU_CLK_UNHALTED:6000 L2_RQSTS:500:miss") == "0 1 \n");
  CHECK(ask("-i -e L2_RQSTS:miss:0:1") == "0 \n");
  CHECK_THROWS_WITH(ask("--callgraph 8 -e CPU_CLK_UNHALTED:6000"), Contains("the minimum 7500"));
  CHECK_THROWS_WITH(ask("-e L2_RQST"), Contains("did you mean L2_RQSTS"));
  CHECK_THAT(run("ophelp -c z80").err, Contains("choose from: timer"));
}

TEST_CASE("xmllint reads ophelp -X, and finds the events of the list") {
  NEEDS_PROGRAM("xmllint");
  const std::string ophelp = knows_skylake() ? "ophelp -c skl" : "ophelp";
  CHECK(trim(output_of(ophelp + " -X | xmllint --xpath 'count(/help_events[@schemaversion=2.0]/"
                                "event[@event_name and @desc and @min_count])' -")) ==
        trim(output_of(ophelp + " | grep -c ': (counter: '")));
}

}  // namespace
}  // namespace oprof::test
