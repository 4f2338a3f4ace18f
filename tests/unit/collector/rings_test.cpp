#include <rapidcheck.h>

#include <array>
#include <cstring>
#include <deque>

#include "daemon/rings/capture_reader.h"
#include "daemon/rings/records.h"
#include "daemon/rings/ring_plan.h"
#include "daemon/rings/ring_reader.h"
#include "tests/support/catch.h"
#include "tests/unit/collector/record_builder.h"

namespace oprof::test {
namespace {

// Plays the kernel's part.
struct FakeRing {
  bool write(const Words& record) {
    if (control.data_head - control.data_tail + 8 * record.size() > 8 * data.size()) return false;
    for (const std::uint64_t word : record) {
      data[control.data_head / 8 % data.size()] = word;
      control.data_head += 8;
    }
    return true;
  }

  perf_event_mmap_page control{};
  Words data = Words(64);
  RingReader reader{control, bytes_in(data)};
};

bool same_bytes(Bytes record, const Words& words) {
  return text_of(record) == text_of(bytes_in(words));
}

TEST_CASE("records leave a ring whole and in order, wherever it wraps") {
  CHECK(rc::check([](const std::vector<std::uint8_t>& lengths) {
    FakeRing ring;
    std::deque<Words> written;
    const auto drain = [&] {
      ring.reader.begin_pass();
      std::vector<Bytes> pass;
      for (Bytes next = ring.reader.peek(); !next.empty(); next = ring.reader.peek()) {
        ring.reader.pop(pass.emplace_back(next));
      }
      RC_ASSERT(pass.size() == written.size());
      for (std::size_t i = 0; i < pass.size(); ++i) RC_ASSERT(same_bytes(pass[i], written[i]));
      written.clear();
      ring.reader.end_pass();
    };
    std::uint64_t serial = 0;
    for (const std::uint8_t length : lengths) {
      const Words record = make_record(PERF_RECORD_SAMPLE, 0, Words(length % 40, ++serial));
      if (!ring.write(record)) {
        drain();
        RC_ASSERT(ring.write(record));
      }
      written.push_back(record);
    }
    drain();
  }));
}

TEST_CASE("a record's space is not handed back before the pass ends") {
  FakeRing ring;
  const Words half = make_record(PERF_RECORD_SAMPLE, 0, Words(31));
  REQUIRE((ring.write(half) && ring.write(half)));
  ring.reader.begin_pass();
  ring.reader.pop(ring.reader.peek());
  CHECK_FALSE(ring.write(half));
  ring.reader.end_pass();
  CHECK(ring.write(half));
  CHECK_FALSE(ring.write(half));
}

TEST_CASE("a header that makes no sense is counted, and the ring works on") {
  FakeRing ring;
  ring.write({halves(PERF_RECORD_SAMPLE, 0), 7});
  ring.reader.begin_pass();
  CHECK(ring.reader.peek().empty());
  ring.reader.end_pass();
  CHECK(ring.reader.take_corruptions() == 1);

  const Words good = sample_record(1, 2, 3);
  ring.write(good);
  ring.reader.begin_pass();
  CHECK(same_bytes(ring.reader.peek(), good));
}

TEST_CASE("a sample's fields are found past those that we do not use") {
  perf_event_attr attr{};
  attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                     PERF_SAMPLE_ID | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                     PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                     PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_CGROUP;
  attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
  attr.sample_regs_user = 0b101;
  attr.sample_period = 500;
  Words body = {0x4010, halves(7, 8), 99, 0xadd, 42};
  for (const Words& field : std::vector<Words>{{2, 1, 1, 2, 2},    // Two counts with ids.
                                               {2, 0xa, 0xb},      // The call chain.
                                               {halves(4, 0xff)},  // Raw data.
                                               {1, 1, 2, 3},       // One branch.
                                               {PERF_SAMPLE_REGS_ABI_64, 0x11, 0x22},
                                               {16, 5, 6, 8},  // Half of the copy is valid.
                                               {0, 1234}}) {
    body.insert(body.end(), field.begin(), field.end());
  }
  const Words record = make_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, body);

  const auto sample = decode_sample(bytes_in(record), attr);
  REQUIRE(sample);
  CHECK(time_of(bytes_in(record), attr) == 99);
  CHECK(id_of(bytes_in(record), attr) == 42);
  CHECK((sample->ip == 0x4010 && sample->pid == 7 && sample->tid == 8 && sample->in_kernel));
  CHECK(sample->period == 500);
  CHECK(Words(sample->callchain.begin(), sample->callchain.end()) == Words{0xa, 0xb});
  CHECK(Words(sample->registers.begin(), sample->registers.end()) == Words{0x11, 0x22});
  CHECK(same_bytes(sample->stack, {5}));
  CHECK(sample->cgroup == 1234);
  for (std::size_t size = 8; size < 8 * record.size(); size += 8) {
    CHECK_FALSE(decode_sample(bytes_in(record).first(size), attr));
  }
}

TEST_CASE("whatever a record holds, what is decoded lies within it") {
  CHECK(rc::check([](std::uint32_t fields, const std::vector<std::uint8_t>& small_words) {
    perf_event_attr attr = flat_attr();
    attr.sample_type = attr.read_format = attr.sample_regs_user = fields;
    const Words record =
        make_record(PERF_RECORD_MMAP2, 0, Words(small_words.begin(), small_words.end()));
    const Bytes bytes = bytes_in(record);
    const auto within = [&](Bytes part) {
      return part.empty() || (part.data() >= bytes.data() &&
                              part.data() + part.size() <= bytes.data() + bytes.size());
    };
    RC_ASSERT(time_of(bytes, attr) >= 0);
    const SampleRecord sample = decode_sample(bytes, attr).value_or(SampleRecord{});
    RC_ASSERT(within(sample.stack) && within(std::as_bytes(sample.callchain)));
    RC_ASSERT(within(bytes_of(decode_mmap(bytes).value_or(MapRecord{}).path)));
  }));
}

TEST_CASE("rings keep to their budget, and the copy shrinks only where that binds") {
  const RingDemand small{.cpus = 2, .samples_per_second = 997, .stack_copies = true};
  CHECK(plan_rings(small).stack_copy == kLargestStackCopy);
  CHECK_FALSE(plan_rings(small).copy_was_cut);
  CHECK(plan_rings({.cpus = 2, .samples_per_second = 997}).ring_bytes <= 512 << 10);

  RingDemand large = small;
  large.cpus = 128;
  large.budget = 100 << 20;
  const RingPlan plan = plan_rings(large);
  CHECK(plan.ring_bytes * large.cpus <= large.budget);
  CHECK(plan.copy_was_cut);
  CHECK(plan.ring_bytes / plan.stack_copy >= 29);
}

TEST_CASE("a large machine's rings start small where only the used stack is copied") {
  const RingPlan plan =
      plan_rings({.cpus = 128, .samples_per_second = 99, .stack_copies = true, .by_hook = true});
  CHECK(plan.stack_copy == 0);
  CHECK(128 * (plan.ring_bytes + task_ring_bytes(128)) + exit_ring_bytes(128) <= 100 << 20);
  CHECK(plan.most_ring_bytes > plan.ring_bytes);
}

TEST_CASE("a ring grows for deep stacks, within its bound, and shrinks when they have gone") {
  constexpr std::uint64_t kLeast = 1 << 20;
  RingSizer sizer(kLeast, 16 * kLeast);
  Nanoseconds now = 0;
  const auto run_for = [&](int seconds, std::uint64_t stack) {
    for (int second = 0; second < seconds; ++second) {
      sizer.observe({.time = now += kSecond, .bytes = 100 * stack, .samples = 100});
    }
    return sizer.wanted();
  };
  CHECK(run_for(100, 12 << 10) == kLeast);
  CHECK(run_for(1, 60 << 10) == 4 * kLeast);
  CHECK(run_for(200, 60 << 10) == 4 * kLeast);
  sizer.observe({.time = now, .cut_stack = 2 << 20});
  CHECK(run_for(50, 4 << 10) == 16 * kLeast);
  CHECK(run_for(20, 4 << 10) == 8 * kLeast);
  CHECK(run_for(600, 4 << 10) == kLeast);
}

std::string piece_record(std::uint32_t kind, AddressRange stack, std::uint64_t address,
                         const std::string& bytes) {
  const bpf::stack_piece head{kind, static_cast<std::uint32_t>(bytes.size()), address, stack.start,
                              stack.end};
  return std::string(text_of(std::as_bytes(std::span(&head, 1)))) + bytes;
}

std::string only_piece(std::uint64_t address, const std::string& stack) {
  return piece_record(bpf::kOnlyStackPiece, {address, address + stack.size()}, address, stack);
}

TEST_CASE("a stack's pieces keep their gaps, and outlast the ring's space") {
  constexpr std::uint64_t kStart = 0x1000;
  constexpr std::uint64_t kEnd = kStart + (1 << 20);
  CaptureDecoder decoder;
  std::array ring = {piece_record(bpf::kOnlyStackPiece, {kStart, kEnd}, kStart, "leaf"),
                     piece_record(bpf::kStackPiece, {kStart, kEnd}, kEnd - 4, "root")};
  for (std::string& record : ring) {
    decoder.add(bytes_of(record), 7);
    decoder.end_pass();
    std::ranges::fill(record, 'x');
  }
  const SampleCapture* capture = decoder.take(7);
  REQUIRE(capture != nullptr);
  const std::vector<Capture::StackPiece>& pieces = capture->rest->pieces;
  REQUIRE(pieces.size() == 2);
  CHECK(pieces[0].address == kStart);
  CHECK(text_of(pieces[0].bytes) == "leaf");
  CHECK(pieces[1].address == kEnd - 4);
  CHECK(text_of(pieces[1].bytes) == "root");
  CHECK(capture->rest->held_bytes() < 1024);
}

TEST_CASE("a captured stack goes to its own sample, also in the next pass, and to no other") {
  CaptureDecoder decoder;
  std::string ring = only_piece(0x1000, "earlier");
  decoder.add(bytes_of(ring), 7);
  SECTION("when the ring's space is used again") {
    decoder.end_pass();
    std::ranges::fill(ring, 'x');
    const SampleCapture* capture = decoder.take(7);
    REQUIRE(capture != nullptr);
    CHECK(capture->stack_address == 0x1000);
    CHECK(text_of(capture->stack) == "earlier");
  }
  SECTION("when its sample was lost") {
    const std::string later = only_piece(0x2000, "later");
    decoder.add(bytes_of(later), 7);
    const SampleCapture* capture = decoder.take(7);
    REQUIRE(capture != nullptr);
    CHECK(text_of(capture->stack) == "later");
  }
  SECTION("when another thread's comes") { CHECK(decoder.take(8) == nullptr); }
  CHECK(decoder.take(7) == nullptr);
}

}  // namespace
}  // namespace oprof::test
