#include "tests/unit/opreport/examples.h"

#include <cstdlib>
#include <ctime>
#include <functional>

#include "libop/base/text.h"
#include "report/opreport/render.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

std::string rendered(const std::string& arguments, const char* zone,
                     const std::function<void(const ReportOptions&, ReportOutput&)>& render) {
  ::setenv("TZ", zone, 1);
  ::tzset();
  std::vector<std::string> words = {"opreport"};
  for (const std::string_view word : split_words(arguments)) words.emplace_back(word);
  std::vector<const char*> argv;
  argv.reserve(words.size() + 1);
  for (const std::string& word : words) argv.push_back(word.c_str());
  argv.push_back(nullptr);
  std::string text;
  ReportOutput out([&](std::string_view more) { text += more; });
  render(parse_report_options(static_cast<int>(words.size()), argv.data()).value(), out);
  out.flush();
  return text;
}

}  // namespace

std::string opreport(const std::string& arguments, const Profile& profile, const char* zone) {
  return rendered(arguments, zone, [&](const ReportOptions& options, ReportOutput& out) {
    render_report(profile, detail_for(options, profile.separation, profile.range()), options, out);
  });
}

std::string opreport(const std::string& arguments, const Profile& baseline, const Profile& changed,
                     int* status) {
  const bool has_sides = arguments.find('{') != std::string::npos;
  return rendered(has_sides ? arguments : arguments + " { session:previous } { }", "UTC",
                  [&](const ReportOptions& options, ReportOutput& out) {
                    check_comparison_options(options);
                    const int verdict = render_comparison(baseline, changed, options, out);
                    if (status != nullptr) *status = verdict;
                  });
}

Profile machine_example() {
  const std::string zip = "/opt/bin/zip";
  Profile profile = ProfileBuilder()
                        .add({.stack = {"main", "_ZN4demo5heavyEl+8"}, .samples = 400})
                        .add({.stack = {"main", "walk", "walk+4", "walk+4", "_ZN4demo5heavyEl+16"},
                              .samples = 100,
                              .at = kSecond})
                        .add({.stack = {"worker", "/lib/libmix.so!mix"},
                              .samples = 200,
                              .comm = "worker",
                              .tid = 101,
                              .cpu = 1,
                              .at = kSecond})
                        .add({.stack = {"main", "kallsyms!do_syscall_64", "kallsyms!ksys_read"},
                              .samples = 60,
                              .at = 2 * kSecond})
                        .add({.stack = {"/lib/libmix.so!mix", "100.jo!JS:*run"},
                              .samples = 40,
                              .end = StackEnd::kNoRule,
                              .at = 2 * kSecond})
                        .add({.stack = {"main", "?1"},
                              .samples = 150,
                              .application = zip,
                              .cgroup = "/system.slice/backup.service",
                              .pid = 200,
                              .cpu = 1,
                              .at = 8 * kSecond})
                        .add({.stack = {"main", "/lib/libmix.so!mix"},
                              .samples = 50,
                              .application = zip,
                              .cgroup = "/system.slice/backup.service",
                              .pid = 200,
                              .at = 9 * kSecond})
                        .build();
  profile.separation = {.library = true, .kernel = true};
  profile.coverage = {{kProfileStart, kProfileStart + 3 * kSecond},
                      {kProfileStart + 8 * kSecond, kProfileStart + 10 * kSecond}};
  profile.timed_coverage = profile.coverage;
  profile.losses = {{LossCause::kRingFull, 12}};
  profile.events[0].requested = "L2_CACHE_MISS:500";
  profile.processes = {{.pid = 200,
                        .start = kProfileStart,
                        .name = "zip",
                        .command_line = std::string("zip\0-r\0home.zip", 15)}};
  return profile;
}

Profile waiting_example() {
  ProfileBuilder builder;
  const EventId off = builder.event(
      {.name = "OFF_CPU", .description = "Time off the CPU", .kind = EventKind::kOffCpu});
  return builder.add({{"main", "work"}, 500})
      .add({.stack = {"main", "nap"},
            .samples = 3,
            .weight = 1'500'000'000,
            .event = off,
            .subject = "blocked",
            .peer = "[timer]"})
      .add({.stack = {"main", "work"},
            .samples = 9,
            .weight = 500'000'000,
            .event = off,
            .subject = "runnable"})
      .add({.stack = {"pool", "nap"},
            .samples = 0,
            .weight = 4'000'000'000,
            .event = off,
            .tid = 101,
            .subject = "parked"})
      .add({.stack = {"timer", "nap"},
            .samples = 0,
            .weight = 4'000'000'000,
            .event = off,
            .tid = 102,
            .subject = "parked"})
      .build();
}

Profile uneven_example() {
  ProfileBuilder builder;
  for (int i = 0; i < 300; ++i) {
    builder.add({{"main", "f" + std::to_string(i)}, 1, (i % 10 == 0 ? 17 : 1) * kTimerPeriod});
  }
  return builder.build();
}

const char* const kHostileName =
    "=cmd|'a;b' \"q\",<b>&amp;</b>]]>\x1b[2J\r\n\xff\xc2\x9b\xe2\x80\xae 7";

Profile hostile_example() {
  const std::string name = kHostileName;
  ProfileBuilder builder;
  const EventId off = builder.event(
      {.name = name, .description = name, .requested = name, .kind = EventKind::kOffCpu});
  Samples samples{.stack = {"main", name},
                  .samples = 120,
                  .application = "/tmp/" + name,
                  .comm = name,
                  .cgroup = name};
  builder.add(samples).add({.stack = {"?"}, .application = samples.application});
  samples.event = off;
  samples.weight = 1000;
  samples.subject = samples.peer = name;
  Profile profile = builder.add(samples).build();
  profile.hosts[0].name = profile.hosts[0].cpu_model = profile.command = name;
  profile.notices = {name};
  profile.processes = {{.pid = 100, .start = kProfileStart, .name = name, .command_line = name}};
  return profile;
}

}  // namespace oprof::test
