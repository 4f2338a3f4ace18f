#include "tests/e2e/views/known_session.h"

#include <algorithm>

#include "libop/session/directory.h"
#include "libop/store/session_writer.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

void store_profile(const std::string& directory, Profile profile) {
  for (Image& image : profile.images) image.content_id.clear();
  Slice slice{
      .range = profile.range(),
      .tasks = profile.tasks,
      .counts = profile.counts,
      .processes = {{.pid = 50, .start = kProfileStart - kSecond, .name = "make"},
                    {.pid = 100,
                     .start = kProfileStart,
                     .parent_pid = 50,
                     .name = "demo",
                     .command_line = std::string("demo\0<b>input</b>", 17)},
                    {.pid = 200, .start = kProfileStart, .parent_pid = 50, .name = "server"}},
      .losses = {{LossCause::kRingFull, 77}}};
  if (!profile.processes.empty()) {
    slice.processes = profile.processes;
    slice.losses.clear();
  }
  const bool of_command = std::ranges::any_of(slice.processes, &Process::is_command);
  SessionWriter(directory, {.host = profile.hosts.front(),
                            .system_wide = !of_command,
                            .command = of_command ? "demo" : ""})
      .commit(profile, slice, false);
}

Samples by_server(Samples samples) {
  samples.application = "/bin/server";
  samples.cgroup = "/system.slice/web.service";
  samples.pid = 200;
  samples.cpu = 1;
  return samples;
}

void add_hostile_names(ProfileBuilder& builder) {
  for (const char* name :
       {"</script><script>window.broken=1</script>", "<img src=x onerror=window.broken=1>",
        "/lib/<i>.so!<!--<script>", "quote\"'\\&amp;\033[31m\xff", "__proto__", "名前が長い関数"}) {
    builder.add({.stack = {name}, .samples = 3, .application = "/tmp/<svg onload=x>", .pid = 300});
  }
}

Profile known_profile(std::uint64_t heavy) {
  ProfileBuilder builder;
  const EventId faults = builder.event(
      {.name = "page-faults", .kind = EventKind::kSoftware, .count = 1, .stack_depth = 128});
  const EventId waits =
      builder.event({.name = "OFF_CPU", .kind = EventKind::kOffCpu, .stack_depth = 128});
  for (Nanoseconds at = 0; at < 10 * kSecond; at += kSecond) {
    const auto second = static_cast<std::uint64_t>(at / kSecond);
    builder.add({.stack = {"main", "work", "heavy"}, .samples = heavy + second, .at = at})
        .add({.stack = {"main", "work", "/lib/libmix.so!mix"}, .samples = 30, .at = at})
        .add({.stack = {"main", "walk", "walk", "walk", "/lib/libmix.so!mix"},
              .samples = 9,
              .at = at})
        .add({.stack = {"main", "walk", "walk"}, .samples = 4, .at = at})
        .add({.stack = {"heavy"}, .samples = 2, .end = StackEnd::kNoRule, .at = at})
        .add({.stack = {"main", "work"}, .samples = 5, .event = faults, .at = at})
        .add(by_server({.stack = {"serve", "kallsyms!tcp_send"}, .samples = 20, .at = at}));
    if (second < 6) continue;
    builder.add(by_server({.stack = {"thread", "200.jo!jitted"},
                           .samples = 41,
                           .comm = "pool",
                           .tid = 201,
                           .at = at}));
  }
  builder.add({.stack = {"main", "nap"},
               .samples = 3,
               .weight = 2500 * kMillisecond,
               .event = waits,
               .subject = std::string(kBlockedState)});
  add_hostile_names(builder);
  return builder.build();
}

Profile flat_profile() {
  constexpr StackEnd kFlat = StackEnd::kNotRecorded;
  return ProfileBuilder()
      .add({.stack = {"heavy"}, .samples = 100, .weight = 700 * kTimerPeriod, .end = kFlat})
      .add({.stack = {"/lib/libmix.so!mix"}, .samples = 300, .end = kFlat, .at = kSecond})
      .build();
}

Profile long_profile() {
  Profile profile = ProfileBuilder()
                        .add({.stack = {"main", "heavy"}, .samples = 300})
                        .add(by_server({.stack = {"serve"}, .samples = 100, .at = 3 * kHour}))
                        .build();
  profile.coverage.front().end += 3 * kHour;
  return profile;
}

}  // namespace

KnownSession::KnownSession() {
  const SessionPaths paths{path()};
  store_profile(paths.current(), known_profile(100));
  store_profile(paths.profile("before"), known_profile(60));
  store_profile(paths.profile("flat"), flat_profile());
  store_profile(paths.profile("long"), long_profile());
}

void KnownSession::add(const std::string& name, Profile profile) const {
  store_profile(SessionPaths{path()}.profile(name), std::move(profile));
}

}  // namespace oprof::test
