// Every released format must open, whole, in every later version. The fixtures hold a coarse, a
// fine and a live segment, with something in every column.

#include <fmt/format.h>

#include <csignal>

#include "libop/base/files.h"
#include "libop/store/retention.h"
#include "libop/store/schema.h"
#include "libop/store/segment_file.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/shell.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

const Host kBoard{"board", "aarch64", "6.1.0", "boot-1", "Cortex-A57", 1200.5, 4};
const Event kWaiting{"SYSCALL_TIME",
                     "time in system calls",
                     "asked",
                     EventKind::kSyscallTime,
                     1000,
                     99,
                     0x41,
                     "mask",
                     true,
                     false,
                     32};
const Image kStripped{ImageKind::kFile,
                      "/lib/libx.so",
                      "00ff",
                      "abcd",
                      "libx.debug",
                      7,
                      4096,
                      kNoon,
                      183,
                      0x1000,
                      NameSource::kDynamicSymbols,
                      ImageFault::kTimedOut,
                      true,
                      1000};
const Labels kFailedRead = {{kSyscallKey, "read"}, {kWakerKey, "waker"}, {kFailedKey}};
const Process kServer{
    0, 100, kNoon, 1, kNoon + kDay, 3 * kSecond, "app", std::string("app\0-v", 6)};

Image stripped_in_format(std::int64_t version) {
  Image image = kStripped;
  if (version == 1) image.owner_uid = kUnknownOwner;
  return image;
}

Process server_in_format(std::int64_t version) {
  Process process = kServer;
  if (version == 1) return process;
  process.wait_status = SIGSEGV;
  process.is_command = true;
  return process;
}

void copy_fixture(std::int64_t version, const TempDir& session) {
  // A copy, since reading a live segment writes its index.
  output_of(fmt::format("cp -r {}/. .",
                        quote(source_path(fmt::format("tests/fixtures/format-{}", version)))),
            session.path());
}

void add_a_wait(SessionBuilder& builder, Nanoseconds at) {
  CatalogBuilder& names = builder.names;
  const LocationId unnamed = names.location({names.image(kStripped), kNoSymbol, 0xdead});
  const ImageId script = names.image({.kind = ImageKind::kJit, .path = "app.py"});
  const SymbolId serve = names.symbol(
      script, 0x100, 8, "serve",
      {names.string("python"), names.string("/srv/app.py"), 10, names.string("\x90\xc3"), true});
  Labels labels = kFailedRead;
  labels[1].stack = names.stack(stack_root(StackEnd::kWhole),
                                names.location({script, serve, 0x104, 12, unnamed}));
  builder.slice.counts.push_back({.event = names.event(kWaiting),
                                  .leaf = unnamed,
                                  .callers = names.stack(stack_root(StackEnd::kCopyEnded), unnamed),
                                  .label = names.label(labels),
                                  .time = kNoon + at,
                                  .samples = 3,
                                  .weight = 1234567,
                                  .longest = 1000001});
}

// Run `store_test [make-fixture]` once for a new format, and never for a released one.
TEST_CASE("make the fixture of the present format", "[.make-fixture]") {
  const TempDir session;
  SessionBuilder builder(
      session.path(), {.host = kBoard, .separation = {true, false, true, false}, .expires = true});
  for (const Nanoseconds at : {Nanoseconds{0}, 3 * kHour, 3 * kHour + kMinute}) {
    builder.seal();
    keep_house(session.path(), {}, kNoon + at, {});
    builder.add({.at = at, .stack = {"main", "early"}, .samples = 5, .cpu = 3, .cgroup = "/web"});
    add_a_wait(builder, at);
    builder.slice.processes = {server_in_format(kFormatVersion)};
    builder.slice.losses = {{LossCause::kThrottled, 2}};
    builder.slice.notices = {"a notice"};
    builder.slice.busy_time = kSecond;
    builder.slice.idle_time = 3 * kSecond;
    builder.commit(at, at + kSecond);
    const Location leaf = builder.names.catalog().locations.at(2);
    builder.late_names = {{2, builder.names.symbol(leaf.image, leaf.address, 4, "work")}};
    builder.commit(at + kSecond, at + 2 * kSecond);
  }
  const std::string fixture = source_path(fmt::format("tests/fixtures/format-{}", kFormatVersion));
  REQUIRE_FALSE(path_exists(fixture));
  make_directories(parent_directory(fixture));
  output_of(fmt::format("cp -r {} {}", quote(session.path()), quote(fixture)));
}

TEST_CASE("a session of every format opens whole") {
  const std::int64_t version = GENERATE(range(std::int64_t{1}, kFormatVersion + 1));
  const TempDir session;
  copy_fixture(version, session);

  CHECK(by_function(load(session.path())) ==
        std::map<std::string, std::uint64_t>{{"work", 15}, {"", 9}});
  const Profile profile = load(session.path(), "", Detail::everything());
  CHECK(profile.hosts == std::vector{kBoard});
  CHECK(profile.processes == std::vector{server_in_format(version)});
  CHECK(profile.separation == Separation{true, false, true, false});
  CHECK(profile.losses == std::vector<Loss>{{LossCause::kThrottled, 6}});
  CHECK(profile.notices == std::vector<std::string>{"a notice"});
  CHECK(profile.idle_time == 9 * kSecond);
  CHECK(profile.coverage.size() == 3);
  REQUIRE(profile.counts.size() == 6);
  for (const Count& count : profile.counts) {
    const Task& task = profile.tasks[count.task];
    CHECK(task.pid == 100);
    CHECK(profile.strings[task.cgroup] == "/web");
    CHECK((count.time - kNoon) % kMinute == 0);
    if (profile.events[count.event].name == "TIMER") {
      CHECK(count.cpu == 3);
      CHECK(count.weight == 5 * kMillisecond);
      CHECK(profile.end_of(count.callers) == StackEnd::kWhole);
      continue;
    }
    CHECK(profile.events[count.event] == kWaiting);
    CHECK(profile.image_at(count.leaf) == stripped_in_format(version));
    CHECK(profile.locations[count.leaf].address == 0xdead);
    CHECK(profile.end_of(count.callers) == StackEnd::kCopyEnded);
    Labels labels = profile.labels[count.label];
    const StackId waker = std::exchange(labels.at(1).stack, 0);
    CHECK(labels == kFailedRead);
    if (version > 1) {
      const Location& frame = profile.locations[profile.stacks[waker].location];
      const Definition& serve = profile.symbols[frame.symbol].definition;
      CHECK((frame.line == 12 && frame.native == count.leaf && serve.first_line == 10));
      CHECK(profile.strings[serve.language] == "python");
      CHECK(profile.strings[serve.file] == "/srv/app.py");
      CHECK((profile.strings[serve.code] == "\x90\xc3" && serve.inlined));
    }
    CHECK((count.weight == 1234567 && count.longest == 1000001));
  }
}

TEST_CASE("a history of several formats is sealed, coarsened and archived with no change") {
  const TempDir session;
  for (std::int64_t version = 1; version <= kFormatVersion; ++version) {
    copy_fixture(version, session);
  }
  const std::map<std::string, std::uint64_t> all = {{"work", 15 * kFormatVersion},
                                                    {"", 9 * kFormatVersion}};
  CHECK(by_function(load(session.path())) == all);
  const TempDir copy;
  open_profiles({}, {.directory = {session.path()}}).copy_to({copy.path()});
  CHECK(by_function(load(copy.path())) == all);

  const SessionBuilder next(session.path());
  keep_house(session.path(), {}, kNoon + kDay, {});
  for (const SegmentFile& file : list_segments(session / "samples/current")) {
    CHECK(file.stage == Stage::kCoarse);
  }
  const Profile profile = load(session.path());
  CHECK(by_function(profile) == all);
  CHECK(std::ranges::count(profile.images, kStripped.path, &Image::path) == 1);
  // Format 1 numbers no commits, and its copies are still known for copies.
  CHECK(by_function(load(session.path(), "session:current," + copy.path())) == all);
}

}  // namespace
}  // namespace oprof::test
