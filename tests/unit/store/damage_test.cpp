#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <random>

#include "libop/base/exit_status.h"
#include "libop/base/files.h"
#include "libop/store/retention.h"
#include "libop/store/row_codec.h"
#include "libop/store/schema.h"
#include "libop/store/segment_list.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

// Three segments, a minute apart, with 1, 2 and 4 samples.
std::vector<SegmentFile> write_three_segments(const TempDir& session) {
  SessionBuilder builder(session.path());
  for (int minute = 0; minute < 3; ++minute) {
    builder.add({.at = minute * kMinute, .samples = 1U << minute});
    builder.commit(minute * kMinute, minute * kMinute + kSecond);
    builder.seal();
  }
  return list_segments(session / "samples/current");
}

// All that a segment says.
struct SegmentContents {
  explicit SegmentContents(const SegmentFile& file) {
    const SegmentReader reader(file);
    header = reader.header();
    catalog = reader.catalog(true);
    for (SliceEntry& entry : reader.slices()) {
      reader.read_counts(entry, catalog, true, entry.outline);
      entry.outline.processes = reader.processes(entry);
      slices.emplace_back(entry.commits, entry.samples, entry.outline);
    }
  }
  [[nodiscard]] auto tied() const {
    return std::tie(header.id, header.recording, header.origin, header.replaces, header.extent,
                    catalog.events, catalog.images, catalog.symbols, catalog.locations,
                    catalog.stacks, catalog.strings, catalog.labels, slices);
  }

  SegmentHeader header;
  Catalog catalog;
  std::vector<std::tuple<CommitRange, std::uint64_t, Slice>> slices;
};

TEST_CASE("none of 10,000 flipped bits changes a segment in silence") {
  NEEDS_PLAIN_BUILD();
  const TempDir session;
  {
    SessionBuilder builder(session.path());
    for (Nanoseconds at = 0; at < 12 * kSecond; at += kSecond) {
      for (int i = 0; i < 12; ++i) {
        builder.add({.at = at, .stack = {"main", fmt::format("f{}_{}", i, at)}, .pid = 100U + i});
      }
      builder.slice.processes = {{.pid = 100, .start = kNoon, .name = "app"}};
      builder.slice.losses = {{LossCause::kRingFull, 3}};
      builder.commit(at, at + kSecond);
    }
  }
  const SegmentFile file = list_segments(session / "samples/current").at(0);
  const SegmentContents whole(file);
  const std::string bytes = read_file(file.path);
  REQUIRE(bytes.size() > 3 * 4096);  // So that SQLite's tree has an inner page.
  const UniqueFd fd(::open(file.path.c_str(), O_WRONLY | O_CLOEXEC));
  std::mt19937_64 random(1);
  int noticed = 0;
  int silent = 0;
  for (int flip = 0; flip < 10'000; ++flip) {
    // Every other one goes to the start of a page, where SQLite keeps what no checksum covers.
    std::size_t at = random() % bytes.size();
    if (flip % 2 == 0) at = at / 4096 * 4096 + at % 128;
    const auto flipped = static_cast<char>(bytes[at] ^ (1 << random() % 8));
    std::ignore = ::pwrite(fd.get(), &flipped, 1, at);
    try {
      if (SegmentContents(file).tied() != whole.tied()) ++silent;
    } catch (const UnreadableSegment&) {
      ++noticed;
    }
    std::ignore = ::pwrite(fd.get(), &bytes[at], 1, at);
  }
  CHECK(read_file(file.path) == bytes);
  CHECK(silent == 0);
  CHECK(noticed > 2000);
}

TEST_CASE("a damaged segment costs only its own samples, and is named") {
  const TempDir session;
  const std::vector<SegmentFile> files = write_three_segments(session);
  write_file(files[1].path, "not a database");
  const Profile profile = load(session.path());
  CHECK(by_function(profile).at("work") == 5);
  REQUIRE(profile.damage.size() == 1);
  CHECK(profile.damage[0].path == files[1].path);
  CHECK(profile.damage[0].range.contains({kNoon + kMinute, kNoon + kMinute + kSecond}));
  CHECK(load(session.path(), between(0, kSecond)).damage.empty());
  CHECK(list_profiles(session.path()).at(0).samples == 5);

  const TempDir copy;
  CHECK(open_profiles({}, {.directory = {session.path()}}).copy_to({copy.path()}) ==
        profile.damage);
  CHECK(samples_in(copy.path()) == 5);
  try {
    std::ignore = load(session.path(), between(kMinute, kMinute + kSecond));
    FAIL("a damaged time was read");
  } catch (const ErrorWithStatus& error) {
    CHECK(error.status() == 4);
  }
}

TEST_CASE("a damaged slice leaves the rest of its segment, and its time is a gap") {
  const TempDir session;
  {
    SessionBuilder builder(session.path());
    for (int second = 0; second < 3; ++second) {
      builder.add({.at = second * kSecond, .samples = 1U << second});
      builder.commit(second * kSecond, (second + 1) * kSecond);
    }
  }
  const Database database(list_segments(session / "samples/current").at(0).path,
                          Database::Access::kWrite);
  ChunkTable(database).put(ChunkKind::kLeaves, 2, "no chunk");
  const Profile profile = load(session.path());
  CHECK(by_function(profile).at("work") == 5);
  CHECK(profile.coverage.size() == 2);
  CHECK(profile.damage.at(0).range == TimeRange{kNoon + kSecond, kNoon + 2 * kSecond});
}

TEST_CASE("the segments beside a damaged one are still made coarser, and it is left alone") {
  const TempDir session;
  const std::vector<SegmentFile> files = write_three_segments(session);
  write_file(files[1].path, "not a database");
  keep_house(session.path(), {}, kNoon + kDay, {});
  CHECK(list_segments(session / "samples/current").size() == 2);
  CHECK(read_file(files[1].path) == "not a database");
  CHECK(samples_in(session.path()) == 5);
}

TEST_CASE("a column that is missing has its default, and one that is unknown is refused") {
  struct Row {
    int old_field = 0;
    int new_field = 7;
  };
  const auto old_fields = [](auto& row) { return std::tie(row.old_field); };
  const auto new_fields = [](auto& row) { return std::tie(row.old_field, row.new_field); };
  const Row back = unpack_row<Row>(bytes_of(pack_row(Row{1, 2}, old_fields)), new_fields);
  CHECK((back.old_field == 1 && back.new_field == 7));
  CHECK_THROWS_AS(unpack_row<Row>(bytes_of(pack_row(Row{1, 2}, new_fields)), old_fields),
                  NewerChunk);
}

TEST_CASE("more segments than descriptors are read") {
  const TempDir session;
  SessionBuilder builder(session.path());
  for (Nanoseconds at = 0; at < 60 * kSecond; at += kSecond) {
    builder.add({.at = at});
    builder.commit(at, at + kSecond);
    builder.seal();
  }
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{32, before.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &few);
  const std::uint64_t samples = samples_in(session.path(), "image:app tree:100");
  rlimit after{};
  ::getrlimit(RLIMIT_NOFILE, &after);
  ::setrlimit(RLIMIT_NOFILE, &before);
  CHECK(samples == 60);
  CHECK(after.rlim_cur == 32);
}

}  // namespace
}  // namespace oprof::test
