// What format 2 holds beyond plain samples: levels, counts of zero, labels and script frames.
#include "libop/base/files.h"
#include "libop/model/catalog_stream.h"
#include "libop/store/retention.h"
#include "libop/store/segment_file.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

const Event kLiveBytes{
    .name = "LIVE", .kind = EventKind::kSoftware, .measure = {Unit::kBytes, false, true}};

void add_reading(SessionBuilder& builder, const Hits& hits, std::uint64_t bytes) {
  builder.add(hits);
  Count count = builder.slice.counts.back();
  count.event = builder.names.event(kLiveBytes);
  count.samples = bytes == 0 ? 0 : 1;
  count.weight = bytes;
  builder.slice.counts.push_back(count);
}

std::map<std::string, std::uint64_t> live_bytes(const std::string& session,
                                                const std::string& words = "") {
  const Profile profile = load(session, "event:LIVE " + words);
  REQUIRE(profile.events == std::vector{kLiveBytes});
  std::map<std::string, std::uint64_t> bytes;
  for (const Count& count : profile.counts) {
    bytes[profile.symbols[profile.locations[count.leaf].symbol].name] += count.weight;
  }
  return bytes;
}

void coarsen(const TempDir& session) {
  keep_house(session.path(), {}, kNoon + 3 * kHour, {});
  const std::vector<SegmentFile> files = list_segments(SessionPaths{session.path()}.current());
  REQUIRE((files.size() == 1 && files[0].stage == Stage::kCoarse));
}

TEST_CASE("a level is each process's last reading in the selected time") {
  const TempDir session;
  SessionBuilder builder(session.path());
  const auto reading = [&](Nanoseconds at, std::uint32_t pid, const std::string& function,
                           std::uint64_t bytes, const std::string& image = "/bin/app") {
    add_reading(builder, {.at = at, .image = image, .stack = {function}, .pid = pid}, bytes);
  };
  reading(0, 100, "cache", 1000);
  reading(0, 100, "scratch", 500, "/lib/libz.so");
  reading(0, 200, "cache", 30);
  reading(0, 300, "brief", 7);
  builder.commit(0, kSecond + kMillisecond);
  reading(kSecond, 100, "cache", 1500);
  builder.commit(kSecond + kMillisecond, kSecond + 2 * kMillisecond);
  reading(kSecond, 100, "cache", 2000);  // In the same tick as the one before.
  builder.commit(kSecond + 2 * kMillisecond, kMinute);
  builder.seal();
  reading(kMinute, 100, "cache", 4000);
  reading(kMinute, 100, "late", 1, "/lib/libz.so");
  reading(kMinute, 300, "brief", 0);
  builder.commit(kMinute, 2 * kMinute);
  builder.seal();
  if (GENERATE(false, true)) coarsen(session);

  using Bytes = std::map<std::string, std::uint64_t>;
  CHECK(live_bytes(session.path()) == Bytes{{"cache", 4030}, {"late", 1}});
  CHECK(live_bytes(session.path(), between(0, kMinute)) == Bytes{{"cache", 2030}, {"brief", 7}});
  // What was freed is not brought back by leaving out the rest of the reading.
  CHECK(samples_in(session.path(), "event:LIVE lib-image:/lib/libz.so " + between(0, kMinute)) ==
        0);

  std::map<WallTime, std::uint64_t> by_minute;
  const Profile in_steps = load(session.path(), "event:LIVE", {.time_step = kMinute});
  for (const Count& count : in_steps.earlier_levels) by_minute[count.time] += count.weight;
  for (const Count& count : in_steps.counts) by_minute[count.time] += count.weight;
  CHECK(by_minute == std::map<WallTime, std::uint64_t>{{kNoon, 2037}, {kNoon + kMinute, 4001}});
}

TEST_CASE("a process that outlives its recorder has one level, not one for each") {
  const TempDir session;
  for (const Nanoseconds from : {0 * kMinute, kMinute}) {
    SessionBuilder builder(session.path());
    add_reading(builder, {.at = from, .stack = {"cache"}}, from == 0 ? 1000 : 300);
    builder.slice.tasks[0].process_start = kNoon - (from == 0 ? 7 : 10) * kMillisecond;
    builder.commit(from, from + kMinute);
  }
  CHECK(live_bytes(session.path()).at("cache") == 300);
  const Profile in_steps = load(session.path(), "event:LIVE", {.time_step = kMinute});
  REQUIRE(in_steps.counts.size() == 1);
  CHECK(in_steps.counts[0].longest == kMinute);
  const Detail for_leaks{.threads = true, .time_step = kMinute, .apart_by_recorder = true};
  CHECK(load(session.path(), "event:LIVE", for_leaks).counts.size() == 2);
}

TEST_CASE("script frames and labels that are stacks are stored and coarsened whole") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({});
  builder.commit(0, kSecond);  // So that the rest is in a later part of the catalog.
  builder.add({.at = kSecond, .stack = {"main", "interpret"}});
  CatalogBuilder& names = builder.names;
  Count& added = builder.slice.counts.back();
  const ImageId script = names.image({.kind = ImageKind::kJit, .path = "app.py"});
  const Definition definition{names.string("python"), names.string("/srv/app.py"), 10};
  added.label = names.label({{kWakerKey, "make", names.stack(added.callers, added.leaf)}});
  added.leaf = names.location(
      {script, names.symbol(script, 0x100, 8, "Handler.serve", definition), 0x104, 12, added.leaf});
  builder.commit(kSecond, 2 * kSecond);
  builder.seal();
  if (GENERATE(false, true)) coarsen(session);

  const bool stacks = GENERATE(false, true);
  const Profile profile = load(session.path(), "lib-image:app.py", {.stacks = stacks});
  REQUIRE(profile.counts.size() == 1);
  const auto name_at = [&](LocationId id) {
    return profile.symbols[profile.locations[id].symbol].name;
  };
  const Location& leaf = profile.locations[profile.counts[0].leaf];
  const Definition& stored = profile.symbols[leaf.symbol].definition;
  CHECK(profile.strings[stored.language] == "python");
  CHECK(profile.strings[stored.file] == "/srv/app.py");
  CHECK((stored.first_line == 10 && leaf.line == 12));
  CHECK(name_at(leaf.native) == "interpret");

  const Label* waker = find_label(profile.labels[profile.counts[0].label], kWakerKey);
  REQUIRE(waker != nullptr);
  CHECK(waker->text == "make");
  std::vector<std::string> frames;
  profile.walk(waker->stack, [&](LocationId id) { frames.push_back(name_at(id)); });
  CHECK(frames == (stacks ? std::vector<std::string>{"interpret", "main"} : decltype(frames){}));
}

TEST_CASE("a key's values beyond its limit are one value") {
  CatalogStream names;
  const LabelId first = names.label({{kWakerKey, "0"}});
  for (std::size_t i = 1; i < kMostLabelValues; ++i) names.label({{kWakerKey, std::to_string(i)}});
  const LabelId over = names.label({{kWakerKey, "one more"}, {kSyscallKey, "read"}});
  CHECK(names.label({{kWakerKey, "another"}, {kSyscallKey, "read"}}) == over);
  CHECK(names.label({{kWakerKey, "0"}}) == first);
  CHECK(names.take_growth().labels.back() ==
        Labels{{kWakerKey, kOtherValue}, {kSyscallKey, "read"}});
}

}  // namespace
}  // namespace oprof::test
