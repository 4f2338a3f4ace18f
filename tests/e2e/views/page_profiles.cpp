#include "tests/e2e/views/page_profiles.h"

#include <fmt/format.h>

#include <csignal>
#include <random>

#include "libop/base/files.h"
#include "libop/present/numbers.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

// 20 programs, with 100 functions whose long names differ only in the middle.
Profile crowded_profile() {
  ProfileBuilder builder;
  for (std::uint32_t at = 0; at < 100; ++at) {
    const std::string name = fmt::format(
        "/lib/"
        "libacme.so!acme::storage::replication::detail::RequestHandler<std::basic_string<char, "
        "std::char_traits<char>, std::allocator<char> > >::handle_{}(acme::Request const&, "
        "acme::Response&) const",
        at);
    builder.add({.stack = {"main", name},
                 .samples = 10 + at,
                 .application = fmt::format("/bin/tool{}", at % 20),
                 .pid = 1000 + at % 20,
                 .at = at * kTick});
  }
  return builder.build();
}

// A hardware event, bytes that add up and bytes that are a level, an idle CPU, and a thread that
// changes its name.
Profile profile_of_units() {
  constexpr std::uint64_t kMiB = 1 << 20;
  ProfileBuilder builder;
  const auto event = [&](const char* name, EventKind kind, Measure measure) {
    return builder.event(
        {.name = name, .kind = kind, .count = 100'000, .stack_depth = 128, .measure = measure});
  };
  const EventId cycles = event("cycles", EventKind::kHardware, {});
  const EventId allocated = event("ALLOCATED", EventKind::kProbe, {Unit::kBytes, false});
  const EventId live = event("LIVE", EventKind::kProbe, {Unit::kBytes, false, true});
  for (std::uint64_t second = 0; second < 10; ++second) {
    const auto at = static_cast<Nanoseconds>(second) * kSecond;
    builder.add({.stack = {"main", "spin"}, .samples = 40 + second, .at = at})
        .add({.stack = {"kallsyms!do_idle"},
              .samples = 50,
              .application = "kallsyms",
              .comm = "swapper/1",
              .pid = 0,
              .at = at})
        .add({.stack = {"main", "spin"}, .samples = 70, .event = cycles, .at = at})
        .add({.stack = {"thread", "crunch"},
              .samples = 30,
              .event = cycles,
              .comm = second < 8 ? "cruncher" : "done",
              .tid = 101,
              .at = at})
        .add({.stack = {"main", "grow"}, .weight = 3 * kMiB, .event = allocated, .at = at})
        .add({.stack = {"main", "grow"}, .weight = (second + 1) * kMiB, .event = live, .at = at});
    if (second > 4) continue;
    builder.add({.stack = {"cache"}, .weight = 9 - second, .event = live, .pid = 200, .at = at});
  }
  return builder.build();
}

// Three runs of a command. With `added`, the last one crashes.
Profile repeated_profile(std::uint64_t added) {
  ProfileBuilder builder;
  for (std::uint32_t run = 0; run < 3; ++run) {
    const Nanoseconds at = run * (3 * kSecond);
    builder
        .add(
            {.stack = {"main", "steady"}, .samples = 299 + run + added, .pid = 100 + run, .at = at})
        .add({.stack = {"main", "erratic"},
              .samples = 100 + std::uint64_t{400} * run + 2 * added,
              .pid = 100 + run,
              .at = at});
  }
  Profile profile = builder.build();
  for (std::uint32_t run = 0; run < 3; ++run) {
    const WallTime start = kProfileStart + run * (3 * kSecond);
    for (Task& task : profile.tasks) {
      if (task.pid == 100 + run) task.process_start = start;
    }
    Process& process = profile.processes.emplace_back(
        Process{.pid = 100 + run, .start = start, .end = start + 2 * kSecond, .name = "demo"});
    process.wait_status = added != 0 && run == 2 ? SIGSEGV : 0;
    process.is_command = true;
  }
  return profile;
}

Profile script_profile(const std::string& file) {
  write_file(file, "class Handler:\n def serve():\n  page = render()\n  send(page)\n");
  Profile profile = ProfileBuilder()
                        .add({{"main", "100.jo!Handler.serve+3"}, 100})
                        .add({{"main", "100.jo!Handler.serve+4"}, 300})
                        .build();
  const auto first = static_cast<StringId>(profile.strings.size());
  profile.strings.insert(profile.strings.end(), {"python", file});
  for (Location& location : profile.locations) {
    Symbol& symbol = profile.symbols[location.symbol];
    if (symbol.name != "Handler.serve") continue;
    symbol.definition = {first, first + 1, 2};
    location.line = location.address - symbol.start;
  }
  return profile;
}

// Reads from a file, writes to a socket, and a file that is not found.
Profile io_profile() {
  ProfileBuilder builder;
  const auto event = [&](const char* name, EventKind kind) {
    return builder.event({.name = name, .kind = kind, .stack_depth = 128});
  };
  const EventId time = event("IO_TIME", EventKind::kIoTime);
  const EventId read = event("IO_READ", EventKind::kIoRead);
  const EventId written = event("IO_WRITTEN", EventKind::kIoWritten);
  std::vector<Labels> labels;
  const auto add = [&](const char* caller, EventId id, Tally tally, Labels its) {
    builder.add({{"main", caller, "/lib/libc.so!syscall"}, tally.samples, tally.weight, id});
    labels.push_back(std::move(its));
  };
  add("load", time, {40, 300 * kMillisecond}, {{kObjectKey, "/data/a=b.db"}});
  add("load", read, {40, 5 << 20}, {{kObjectKey, "/data/a=b.db"}});
  add("reply", time, {7, 90 * kMillisecond}, {{kObjectKey, "tcp:127.0.0.1:80"}});
  add("reply", written, {7, 2048}, {{kObjectKey, "tcp:127.0.0.1:80"}});
  add("configure", time, {3, 10 * kMillisecond},
      {{kObjectKey, "/etc/a.conf"}, {kErrorKey, "ENOENT"}});
  Profile profile = builder.build();
  for (std::size_t at = 0; at < labels.size(); ++at) {
    profile.counts[at].label = profile.labels.size();
    profile.labels.push_back(labels[at]);
  }
  return profile;
}

// A minute of steady work, with a burst of two seconds.
Profile bursty_profile() {
  ProfileBuilder builder;
  for (Nanoseconds at = 0; at < kMinute; at += kTick) {
    builder.add({.stack = {"main", "serve"}, .samples = 20, .at = at});
    if (at < 30 * kSecond || at >= 32 * kSecond) continue;
    builder.add({.stack = {"main", "compact"}, .samples = 70, .at = at});
  }
  Profile profile = builder.build();
  profile.coverage.front().end = kProfileStart + kMinute;
  profile.processes = {{.pid = 100, .start = kProfileStart, .name = "demo"}};
  return profile;
}

}  // namespace

Profile sprawling_profile() {
  ProfileBuilder builder;
  builder.add({.stack = {"main", "hot"}, .samples = 300});
  std::minstd_rand random;
  for (std::uint32_t at = 0; at < 10'000; ++at) {
    std::vector<std::string> stack = {"main"};
    while (stack.size() < 12) stack.push_back("f" + std::to_string(random() % 32));
    stack.insert(stack.end(), {at % 101 == 0 ? "spoke" : "hub", "cold"});
    builder.add({.stack = std::move(stack), .pid = 1000 + at % 300, .at = at % 97 * kTick});
  }
  return builder.build();
}

void add_page_profiles(const KnownSession& session, const TempDir& files) {
  session.add("crowd", crowded_profile());
  session.add("units", profile_of_units());
  session.add("runs", repeated_profile(0));
  session.add("slower", repeated_profile(200));
  session.add("script", script_profile(files / "app.py"));
  session.add("io", io_profile());
  session.add("burst", bursty_profile());
}

}  // namespace oprof::test
