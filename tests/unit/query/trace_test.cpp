#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <tuple>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/query/trace_reader.h"
#include "libop/store/schema.h"
#include "libop/store/segment_list.h"
#include "libop/store/trace_packer.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

// An event in terms that hold in any catalog.
struct Traced {
  WallTime begin = 0;
  Nanoseconds duration = 0;
  std::string name, comm, function;
  std::uint32_t cpu = 0;
  std::int64_t value = 0;

  bool operator==(const Traced&) const = default;
};

// Four seconds in two segments. Events come in the order of their ends, as a recorder's do.
std::vector<Traced> write_trace(const TempDir& session) {
  std::vector<Traced> all;
  std::mt19937_64 random(18);
  SessionWriter writer(SessionPaths{session.path()}.current(), daemon_recording());
  for (WallTime second = kNoon; second < kNoon + 4 * kSecond;) {
    CatalogBuilder names;
    const ImageId image = names.image({.kind = ImageKind::kFile, .path = "/bin/app"});
    const LocationId place = names.location({image, names.symbol(image, 16, 16, "slow"), 20});
    for (int commit = 0; commit < 2; ++commit, second += kSecond) {
      TracePacker packer;
      for (WallTime end = second; end < second + kSecond; end += 50 * kMicrosecond) {
        const bool slow = random() % 1000 == 0;
        const auto duration = static_cast<Nanoseconds>(random() % (slow ? 3 * kSecond : 200'000));
        const auto task = static_cast<TaskId>(random() % 2);
        const Traced& made = all.emplace_back(
            Traced{end - duration, duration, random() % 3 == 0 ? "read" : "write",
                   task == 0 ? "one" : "two", slow ? "slow" : "",
                   static_cast<std::uint32_t>(random() % 4), static_cast<std::int64_t>(random())});
        packer.add({.begin = made.begin,
                    .duration = duration,
                    .value = made.value,
                    .name = names.string(made.name),
                    .task = task,
                    .cpu = made.cpu,
                    .leaf = slow ? place : kUnmappedLocation,
                    .kind = TraceKind::kSyscall,
                    .has_value = true});
      }
      TracePart part = packer.take();
      part.range = {second, second + kSecond};
      part.tasks = {{.pid = 1, .tid = 1, .application = image, .comm = names.string("one")},
                    {.pid = 1, .tid = 2, .application = image, .comm = names.string("two")}};
      part.gaps = {{{second + 5, second + 9}, {LossCause::kRingFull, 7}}};
      writer.commit(names.catalog(), {.range = part.range}, false, &part);
    }
    writer.seal();
  }
  std::ranges::stable_sort(all, {},
                           [](const Traced& it) { return std::tuple(it.begin, -it.duration); });
  return all;
}

SessionSource traced_source(const TempDir& session, const std::string& words) {
  const std::vector<std::string_view> views = split_words(words);
  return {parse_specification({views.begin(), views.end()}), {.directory = {session.path()}}};
}

std::vector<Traced> read_trace(const TempDir& session, const std::string& words = "",
                               Nanoseconds min_duration = 0) {
  const SessionSource source = traced_source(session, words);
  const TraceReader trace = source.open_trace();
  const Profile& names = trace.names();
  std::vector<Traced> all;
  trace.for_each(
      [&](const TraceEvent& event) {
        all.push_back({event.begin, event.duration, names.strings.at(event.name),
                       names.strings.at(names.tasks.at(event.task).comm),
                       names.symbols[names.locations.at(event.leaf).symbol].name, event.cpu,
                       event.value});
      },
      min_duration);
  return all;
}

template <typename Keep>
std::vector<Traced> only(std::vector<Traced> events, Keep keep) {
  std::erase_if(events, [&](const Traced& event) { return !keep(event); });
  REQUIRE(!events.empty());
  return events;
}

TEST_CASE("a stored trace gives back the selected events in order of begin") {
  const TempDir session;
  const std::vector<Traced> all = write_trace(session);
  CHECK((read_trace(session) == all));
  CHECK((read_trace(session, "", kSecond) ==
         only(all, [](const Traced& it) { return it.duration >= kSecond; })));
  CHECK((read_trace(session, "comm:two cpu:1 event:re*") == only(all, [](const Traced& it) {
           return it.comm == "two" && it.cpu == 1 && it.name == "read";
         })));
  CHECK(read_trace(session, "event:wakeup").empty());

  // Some of these ended in the later segment.
  const TimeRange time{kNoon + 1030 * kMillisecond, kNoon + 1570 * kMillisecond};
  const std::string words = between(time.begin - kNoon, time.end - kNoon);
  CHECK((read_trace(session, words + " event:syscall") == only(all, [&](const Traced& it) {
           return time.contains({it.begin, it.begin + 1});
         })));
  const SessionSource source = traced_source(session, words);
  CHECK(source.open_trace().stored_events() < all.size() / 2);
  CHECK(source.open_trace().gaps().empty());
  CHECK(traced_source(session, "").open_trace().gaps().size() == 4);
}

TEST_CASE("copies of a trace hold what was selected, and together give each event once") {
  const TempDir session;
  const std::vector<Traced> all = write_trace(session);
  const TempDir copies;
  traced_source(session, "comm:one").copy_to({copies.path()});
  CHECK((read_trace(copies) == only(all, [](const Traced& it) { return it.comm == "one"; })));
  const std::vector<std::string> strings = traced_source(copies, "").open_trace().names().strings;
  CHECK(std::ranges::count(strings, "two") == 0);

  traced_source(session, "").copy_to({copies.path()});
  CHECK((read_trace(copies) == all));
  CHECK(traced_source(copies, "").open_trace().gaps().size() == 4);
}

TEST_CASE("a copy of a trace has the events that began in its time and ended in a later segment") {
  const TempDir session;
  const std::vector<Traced> all = write_trace(session);
  if (GENERATE(false, true)) {
    const TempDir twins;
    traced_source(session, "").copy_to({twins.path()});
    output_of("cp samples/current/* " + quote(SessionPaths{session.path()}.current()),
              twins.path());
  }
  const Nanoseconds end = GENERATE(1500 * kMillisecond, 2 * kSecond);
  const std::vector<Traced> wanted =
      only(all, [&](const Traced& it) { return it.begin >= kNoon && it.begin < kNoon + end; });
  only(wanted, [](const Traced& it) { return it.begin + it.duration > kNoon + 2 * kSecond; });
  const TempDir copies;
  traced_source(session, between(0, end)).copy_to({copies.path()});
  CHECK((read_trace(copies) == wanted));
}

TEST_CASE("damage to a trace costs one block, and is named") {
  const TempDir session;
  const std::size_t written = write_trace(session).size();
  const std::string path = list_segments(SessionPaths{session.path()}.current()).front().path;
  std::string bytes = read_file(path);
  const std::string block =
      ChunkTable(Database(path, Database::Access::kRead)).get(ChunkKind::kTraceBlock, 1).bytes;
  bytes.at(bytes.find(block.substr(10'000, 16))) ^= 1;
  write_file(path, bytes, 0600);

  const std::size_t read = read_trace(session).size();
  CHECK(read < written);
  CHECK(read >= written - 16'384);
  const SessionSource source = traced_source(session, "");
  const TraceReader trace = source.open_trace();
  REQUIRE(trace.names().damage.size() == 1);
  CHECK(trace.names().damage[0].path == path);
}

}  // namespace
}  // namespace oprof::test
