#include <rapidcheck.h>

#include <algorithm>
#include <random>

#include "libop/store/catalog_codec.h"
#include "libop/store/chunk.h"
#include "libop/store/slice_codec.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

Catalog catalog_with_rows(std::size_t rows) {
  Catalog catalog;
  catalog.events.resize(rows);
  catalog.images.resize(rows);
  catalog.locations.resize(rows);
  catalog.stacks.resize(rows);
  catalog.strings.resize(rows);
  catalog.labels.resize(rows);
  return catalog;
}

Slice random_slice(std::uint64_t seed, std::size_t counts, std::uint32_t rows) {
  std::mt19937_64 random(seed);
  const auto id = [&] { return static_cast<std::uint32_t>(random() % rows); };
  const auto any_size = [&] { return random() >> (random() % 64); };
  Slice slice;
  for (std::uint32_t pid = 0; pid < rows; ++pid) {
    slice.tasks.push_back({0, ~pid, id(), WallTime{id()} * kSecond, id(), id(), id()});
  }
  for (std::size_t i = 0; i < counts; ++i) {
    slice.counts.push_back({id() % 2, id(), id() % 2 == 0 ? kAnyCpu : 3, id(), id(), id() % 2,
                            id() % 3 * kTick, any_size(), any_size(), any_size()});
  }
  return slice;
}

// Each count with its task in place of the task's id.
auto canonical(const Slice& slice) {
  std::vector<std::vector<std::uint64_t>> rows;
  for (const Count& c : slice.counts) {
    const Task& t = slice.tasks.at(c.task);
    rows.push_back({c.event, c.cpu, c.leaf, c.callers, c.label, static_cast<std::uint64_t>(c.time),
                    c.samples, c.weight, c.longest, t.pid, t.tid, t.application, t.comm, t.cgroup,
                    static_cast<std::uint64_t>(t.process_start)});
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

TEST_CASE("a label of format 1 gets the key of what its subject names") {
  const auto [subject, key] =
      GENERATE(table<std::string, std::string_view>({{"blocked", kStateKey},
                                                     {"parked", kStateKey},
                                                     {"futex", kSyscallKey},
                                                     {"syscall_999", kSyscallKey},
                                                     {"mutex", kLockKey},
                                                     {"rt-mutex", kLockKey},
                                                     {"spinlock", kLockKey},
                                                     {"semaphore", kLockKey},
                                                     {"rwsem, read", kLockKey},
                                                     {"tasklist_lock (rwlock, write)", kLockKey}}));
  std::vector<ColumnWriter> columns(2);
  columns[0].text(subject);
  for (const int field : {1, 0, 0}) columns[1].number(field);
  Catalog catalog;
  unpack_names(bytes_of(pack_chunk(columns)), catalog);
  const Labels expected = {{key, subject}};
  CHECK(catalog.labels.back() == expected);
}

TEST_CASE("counts of any size come back from a chunk as they went in") {
  const Catalog catalog = catalog_with_rows(20);
  CHECK(rc::check([&](std::uint64_t seed, std::uint8_t counts) {
    const Slice slice = random_slice(seed, counts, 20);
    const PackedCounts packed = pack_counts(slice);
    Slice back;
    unpack_counts(bytes_of(packed.leaves), bytes_of(packed.callers), catalog, back);
    RC_ASSERT(canonical(back) == canonical(slice));
  }));
}

TEST_CASE("no flipped bit in a chunk gives other counts") {
  const Catalog catalog = catalog_with_rows(20);
  const Slice slice = random_slice(1, 30, 20);
  const PackedCounts packed = pack_counts(slice);
  std::size_t refused = 0;
  for (std::size_t at = 0; at < packed.leaves.size(); ++at) {
    std::string damaged = packed.leaves;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << (at % 8)));
    try {
      Slice back;
      unpack_counts(bytes_of(damaged), bytes_of(packed.callers), catalog, back);
      CHECK(canonical(back) == canonical(slice));
    } catch (const BadChunk&) {
      ++refused;
    }
  }
  CHECK(refused > packed.leaves.size() * 9 / 10);
}

TEST_CASE("a chunk that refers past its catalog is refused") {
  const PackedCounts packed = pack_counts(random_slice(2, 50, 40));
  Slice back;
  CHECK_THROWS_AS(unpack_counts(bytes_of(packed.leaves), {}, catalog_with_rows(20), back),
                  BadChunk);
}

TEST_CASE("processes come back to the microsecond") {
  const std::vector<Process> processes = {
      {0, 1, 5 * kMicrosecond, 0, 0, -1, "init", ""},
      {0, 90, kHour, 1, kHour, 0, "true", std::string("true\0-x", 7)},
      {0, 7, kDay, 90, kDay + 3 * kMicrosecond, 2 * kMicrosecond, "cc1", "cc1"}};
  CHECK(unpack_processes(bytes_of(pack_processes(processes))) == processes);
}

}  // namespace
}  // namespace oprof::test
