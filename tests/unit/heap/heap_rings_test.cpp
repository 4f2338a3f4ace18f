// The test plays a process that writes a ring, and reads what the Recorder commits.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/un.h>

#include <cstring>
#include <map>
#include <random>
#include <set>

#include "daemon/recorder/heap_ledger.h"
#include "daemon/recorder/recorder.h"
#include "daemon/sources/heap/heap_listener.h"
#include "daemon/sources/heap/heap_ring_reader.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/socket.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/collector/record_builder.h"

namespace oprof::test {
namespace {

// The process 7 beside the process 8, both with anonymous code at 0x1000. Times are in ms.
class PlayedHeap {
 public:
  explicit PlayedHeap(std::size_t budget = 1 << 20) {
    log_->budget = std::make_shared<HeapBudget>(HeapBudget{budget});
    log_->since = 5 * kMillisecond;
    log_->allocated_event = recorder.add_event({.name = "allocated"});
    log_->live_event = recorder.add_event({.name = "live"});
    log_->peak_event = recorder.add_event({.name = "peak"});
    recorder.open(0);
    batch_.heap_logs.push_back(log_);
    drain(10, {mmap_record(kMillisecond, 7, 0x1000, "//anon", 0),
               mmap_record(kMillisecond, 8, 0x1000, "//anon", 0)});
  }

  HeapBlockRecord& write(HeapRecordKind kind, std::int64_t ms, std::uint64_t address,
                         std::uint64_t bytes = 0, std::uint64_t caller = 0) {
    auto& block = *reinterpret_cast<HeapBlockRecord*>(memory_->records + ring.head);
    block = {
        {heap_stamp(ring.head), 256, kind, ms * kMillisecond, address}, bytes, 7, 0, {caller + 1}};
    ring.head += block.record.size;
    return block;
  }
  HeapBlockRecord& allocate(std::int64_t ms, std::uint64_t address, std::uint64_t bytes,
                            std::uint64_t caller) {
    return write(HeapRecordKind::kAllocate, ms, address, bytes, caller);
  }
  void free(std::int64_t ms, std::uint64_t address) { write(HeapRecordKind::kFree, ms, address); }

  void drain(std::int64_t ms, const std::vector<Words>& records = {}) {
    batch_.watermark = batch_.time.end = ms * kMillisecond;
    for (const Words& record : records) {
      batch_.records.push_back({time_of(bytes_in(record), tasks_.attr), bytes_in(record), &tasks_});
    }
    reader_.read(batch_, {.is_last = log_->is_over});
    recorder.record(batch_);
    REQUIRE(eventually([&] {
      recorder.retry_waiting();
      return !recorder.has_waiting();
    }));
    reader_.release(0);
    recorder.end_batch(batch_);
    batch_.restart();
  }

  // "TICK EVENT CALLER=BYTES" for each level, with "?" if it is unsure.
  std::string commit(std::int64_t ms) {
    drain(ms);
    const auto [growth, slices, trace, going_on] = recorder.cut(ms * kMillisecond);
    locations_.insert(locations_.end(), growth.locations.begin(), growth.locations.end());
    std::multiset<std::string> lines;
    for (const Slice& slice : slices) {
      for (const Loss& loss : slice.losses) lost[loss.cause] += loss.count;
      for (const Count& count : slice.counts) {
        tids.insert(slice.tasks[count.task].tid);
        if (growth.events[count.event].name == "allocated") continue;
        lines.insert(fmt::format("{} {} {:x}={}{}", count.time / kMillisecond,
                                 growth.events[count.event].name, locations_[count.leaf].address,
                                 count.weight, count.label != kNoLabel ? "?" : ""));
      }
    }
    return join({lines.begin(), lines.end()}, ", ");
  }
  void end_segment() {
    recorder.end_segment();
    locations_.resize(1);
  }
  [[nodiscard]] const HeapLog& log() const { return *log_; }

 private:
  struct Memory {
    HeapRing ring{kHeapProtocol, 1};
    std::byte records[1 << 16];
  };
  std::unique_ptr<Memory> memory_ = std::make_unique<Memory>();
  ImageRegistry images_{{.offline = true}};
  std::shared_ptr<HeapLog> log_ = std::make_shared<HeapLog>(HeapLog{.pid = 7});
  HeapRingReader reader_{std::as_writable_bytes(std::span(memory_.get(), 1)), log_};
  Stream tasks_{flat_attr()};
  Batch batch_;
  std::vector<Location> locations_ = std::vector<Location>(1);

 public:
  HeapRing& ring = memory_->ring;
  Recorder recorder{images_, {}};
  std::map<LossCause, std::uint64_t> lost;
  std::set<std::uint32_t> tids;
};

TEST_CASE("each tick has one reading, and a new segment starts with one") {
  PlayedHeap heap;
  heap.allocate(110, 0xa0, 100, 0x1010);
  heap.allocate(120, 0xb0, 30, 0x1020);
  heap.free(130, 0xa0);
  heap.allocate(310, 0xa0, 5, 0x1010);
  CHECK(heap.commit(400) ==
        "100 live 1020=30, 100 peak 1010=100, 100 peak 1020=30, 300 live 1010=5, 300 live 1020=30");
  CHECK(heap.commit(500).empty());

  heap.end_segment();
  heap.free(710, 0xa0);
  heap.free(810, 0xb0);
  CHECK(heap.commit(900) ==
        "500 live 1010=5, 500 live 1020=30, 500 peak 1010=100, 500 peak 1020=30, "
        "700 live 1020=30, 800 live 0=0");
}

TEST_CASE("a lost free makes unsure what was live, and nothing later") {
  PlayedHeap heap;
  heap.allocate(20, 0xa0, 100, 0x1010);
  heap.ring.lost_frees = 1;
  heap.drain(30);
  heap.allocate(40, 0xb0, 30, 0x1020);
  CHECK(heap.commit(50) == "0 live 1010=100?, 0 live 1020=30, 0 peak 1010=100?, 0 peak 1020=30?");
  CHECK(heap.lost[LossCause::kHeapFrees] == 1);
}

TEST_CASE("a record that a killed thread left unfinished hides none after it") {
  PlayedHeap heap;
  heap.allocate(20, 0xa0, 100, 0x1010);
  heap.allocate(21, 0xb0, 1, 0x1020).record.stamp = 0;
  heap.free(22, 0xa0);
  heap.drain(
      30, {side_record(PERF_RECORD_EXIT, 0, 25 * kMillisecond, {halves(7, 1), halves(7, 1), 0})});
  CHECK(heap.commit(50) == "0 live 0=0, 0 peak 1010=100");
  CHECK(heap.log().budget->used == 0);
}

TEST_CASE("a ring speaks for no other process, and for no later program") {
  PlayedHeap heap;
  heap.allocate(20, 0xa0, 100, 0x1010).tid = 8;
  heap.allocate(26, 0xb0, 200, 0x1020);
  heap.drain(30, {exec_record(25 * kMillisecond, 7, "setuid")});
  CHECK(heap.commit(50) == "0 live 0=0, 0 peak 1010=100");
  CHECK(heap.tids == std::set<std::uint32_t>{7});
  CHECK(heap.lost[LossCause::kHeapAllocations] == 1);
}

TEST_CASE("a record that makes no sense closes its ring, and is counted") {
  PlayedHeap heap;
  heap.allocate(20, 0xa0, 100, 0x1010);
  heap.allocate(21, 0xb0, 1, 0x1020).stack_bytes = 4096;
  CHECK(heap.commit(50) == "0 live 1010=100?, 0 peak 1010=100?");
  CHECK(heap.lost[LossCause::kMalformed] == 1);
  CHECK(heap.ring.is_closed == 1);
}

TEST_CASE("live blocks take no more than their budget") {
  PlayedHeap heap(4000);
  for (std::uint64_t block = 1; block <= 200; ++block) heap.allocate(20, 16 * block, 1, 0x1010);
  const std::string levels = heap.commit(50);
  const std::uint64_t held = 200 - heap.log().unheld;
  CHECK(levels == fmt::format("0 live 1010={0}, 0 peak 1010={0}?", held));
  CHECK(heap.log().budget->used < 4100);
}

TEST_CASE("the ledger's peak is what a copy at each new peak would give") {
  std::mt19937 random(17);
  HeapLedger ledger(std::make_shared<HeapBudget>(HeapBudget{SIZE_MAX}));
  std::vector<std::shared_ptr<HeapStack>> stacks(9);
  for (auto& stack : stacks) stack = std::make_shared<HeapStack>();
  using Sums = std::map<const HeapStack*, std::uint64_t>;
  std::map<std::uint64_t, const HeapStack*> owners;  // Of each byte.
  Sums peak;
  std::size_t most = 0;
  for (int step = 0; step < 2000; ++step) {
    HeapChange change{.kind = HeapChange::Kind::kUnmap,
                      .address = random() % 300,
                      .bytes = 1 + random() % 20,
                      .blocks = 1};
    if (random() % 2 == 0) {
      change.kind = HeapChange::Kind::kMap;
      change.stack = stacks[random() % stacks.size()];
    }
    ledger.apply(change);
    for (std::uint64_t at = change.address; at < change.address + change.bytes; ++at) {
      owners.erase(at);
      if (change.stack) owners[at] = change.stack.get();
    }
    Sums live;
    for (const auto& [at, owner] : owners) ++live[owner];
    if (owners.size() > most) peak = live;
    most = std::max(most, owners.size());

    Sums said[2];
    ledger.visit_live([&](HeapStack& stack, HeapAmount sum, bool) { said[0][&stack] = sum.bytes; });
    ledger.visit_peak([&](HeapStack& stack, HeapAmount sum, bool) { said[1][&stack] = sum.bytes; });
    REQUIRE((said[0] == live && said[1] == peak));
  }
}

TEST_CASE("only sealed memory of a ring's size is mapped") {
  const std::string name = "@oprof-test-" + random_hex(8);
  HeapListener listener({name});
  REQUIRE(listener.listen() == 0);
  const auto offer = [&](std::size_t records, int seals) {
    const UniqueFd memory(::memfd_create("test", MFD_ALLOW_SEALING));
    REQUIRE(::ftruncate(memory.get(), static_cast<off_t>(sizeof(HeapRing) + records)) == 0);
    REQUIRE(::fcntl(memory.get(), F_ADD_SEALS, seals) == 0);
    sockaddr_un address{.sun_family = AF_UNIX};
    name.copy(address.sun_path + 1, name.size(), 1);
    const UniqueFd socket = new_packet_socket();
    REQUIRE(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address),
                      offsetof(sockaddr_un, sun_path) + name.size()) == 0);
    CHECK(listener.take_offers().empty());  // It has yet to speak.

    const int fd = memory.get();
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {};
    iovec data{control, 1};
    const msghdr message{nullptr, 0, &data, 1, control, sizeof control, 0};
    *CMSG_FIRSTHDR(&message) = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof fd);
    REQUIRE(::sendmsg(socket.get(), &message, 0) == 1);
    return listener.take_offers();
  };
  CHECK(offer(1 << 16, F_SEAL_GROW).empty());
  CHECK(offer(3 << 16, F_SEAL_SHRINK).empty());
  CHECK(offer(2 * kLargestHeapRing, F_SEAL_SHRINK).empty());
  const std::vector<OfferedRing> offers = offer(1 << 16, F_SEAL_SHRINK);
  REQUIRE(offers.size() == 1);
  CHECK(offers[0].peer.pid == ::getpid());
}

}  // namespace
}  // namespace oprof::test
