#include <clocale>
#include <optional>

#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/text.h"
#include "libop/fleet/fleet_source.h"
#include "libop/present/damage.h"
#include "report/optop/run.h"
#include "report/optop/terminal.h"

namespace oprof::top {
namespace {

struct Arguments {
  FeedOptions feed;
  ViewOptions view;
  std::optional<Nanoseconds> window;
  bool batch = false;
};

Nanoseconds duration_argument(const std::string& option, const std::string& text) {
  const auto duration = parse_duration(text);
  if (!duration || *duration < kTick || *duration > 365 * kDay) {
    throw Error("bad time '" + text + "' for " + option, "give 0.1s or more, such as 2s or 5m");
  }
  return round_down(*duration, kTick);
}

std::uint64_t count_argument(const std::string& option, const std::string& text) {
  if (const auto count = parse_unsigned(text, 10)) return *count;
  throw Error("bad number '" + text + "' for " + option, "give a whole number, or 0 for no limit");
}

CommandLine describe(Arguments& to) {
  using Text = const std::string&;
  CommandLine line(
      {.name = "optop",
       .operands = "[PROFILE-SPECIFICATION]",
       .summary = "Shows what the machine is doing now, from programs down to instructions, or\n"
                  "browses a stored profile. With no daemon running, it starts a private one.\n"
                  "Press ? for the keys.\n\n" +
                  specification_help(),
       .examples = "optop                          watch the whole machine\n"
                   "optop image:postgres           watch one program\n"
                   "optop session:current          browse what operf recorded\n"
                   "optop --history since:1h       browse the last hour\n"
                   "optop --batch --iterations=3   print three refreshes as plain text\n"});
  line.option("group-by", 'g', "AXIS",
              "program (the default), process, thread, cpu, cgroup, host or label:KEY",
              [&](Text word) { to.view.grouping = parse_grouping(word); });
  line.option("interval", 'd', "TIME", "time between refreshes (1s)",
              [&](Text text) { to.view.interval = duration_argument("--interval", text); });
  line.option("window", 'w', "TIME", "how much time is shown (5s; all of a stored profile)",
              [&](Text text) { to.window = duration_argument("--window", text); });
  line.option("event", 'e', "SPEC", "sample this event, with a private daemon; repeatable",
              [&](Text spec) { to.feed.events.push_back(spec); });
  line.option("demangle", 'D', "STYLE", "none, normal (the default) or smart",
              [&](Text word) { to.feed.demangling = parse_demangling(word); });
  line.flag("batch", 'b', "print plain text, and read no keys", to.batch);
  line.option("iterations", 'n', "N", "print N times and exit; implies --batch", [&](Text text) {
    to.view.iterations = count_argument("--iterations", text);
    to.batch = true;
  });
  line.option("rows", 0, "N", "rows of each table with --batch (20; 0 for all)",
              [&](Text text) { to.view.rows = count_argument("--rows", text); });
  add_read_options(line, to.feed.read);
  add_fleet_options(line, to.feed.read);
  return line;
}

int run(int argc, const char* const* argv) {
  std::setlocale(LC_CTYPE, "");
  Arguments arguments;
  const auto words = describe(arguments).parse(argc, argv);
  if (!words) return 0;
  arguments.feed.specification = parse_specification(*words);
  if (!arguments.batch) Terminal::check();

  arguments.feed.has_window = arguments.window.has_value();
  Feed feed(arguments.feed);
  ViewOptions& view = arguments.view;
  view.window.whole = !feed.live() && !arguments.window;
  if (arguments.batch) view.window.length = view.interval;
  view.window.length = arguments.window.value_or(view.window.length);
  if (arguments.batch) {
    run_batch(feed, view);
  } else {
    run_interactive(feed, view, arguments.feed.read);
  }
  return report_damage(feed.damage());
}

}  // namespace
}  // namespace oprof::top

int main(int argc, char** argv) {
  return oprof::run_program("optop", [&] { return oprof::top::run(argc, argv); });
}
