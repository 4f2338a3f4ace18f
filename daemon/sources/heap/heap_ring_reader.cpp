#include "daemon/sources/heap/heap_ring_reader.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "daemon/recorder/known_stacks.h"
#include "libop/base/id_index.h"

namespace oprof {
namespace {

constexpr std::uint64_t kLargestHeapBlock = std::uint64_t{1} << 44;
// A later time is no time of ours.
constexpr Nanoseconds kFarthestAhead = 10 * kSecond;

template <typename T>
T load_from_process(const T& place) {
  return __atomic_load_n(&place, __ATOMIC_ACQUIRE);
}

template <typename T>
T copy_from_process(const std::byte* place) {
  T copy;
  std::memcpy(&copy, place, sizeof copy);
  asm volatile("" : : : "memory");  // The compiler may not read it again in place of the copy.
  return copy;
}

// What a counter has gained.
std::uint64_t take_gain(std::uint64_t& seen, const std::uint64_t& counter) {
  const std::uint64_t count = load_from_process(counter);
  return std::min<std::uint64_t>(count - std::exchange(seen, count), UINT32_MAX);
}

// A block of s bytes is sampled with the chance 1 - e^(-s / interval), and stands for the inverse.
void scale_sampled_block(HeapChange& change, std::uint64_t interval) {
  const auto size = static_cast<double>(change.bytes);
  const double blocks = -1 / std::expm1(-size / static_cast<double>(interval));
  // Rounded up or down at random, so that the sums are true.
  const double dither =
      static_cast<double>(mix_hash(change.ring_position, change.address)) * 0x1p-64;
  change.bytes = std::llround(size * blocks);
  change.blocks = static_cast<std::uint64_t>(blocks + dither);
}

}  // namespace

bool HeapRingReader::is_ring_size(std::uint64_t bytes) {
  const std::uint64_t records = bytes - sizeof(HeapRing);
  return std::has_single_bit(records) && records >= sizeof(HeapRecord) &&
         records <= kLargestHeapRing;
}

HeapRingReader::HeapRingReader(std::span<std::byte> memory, std::shared_ptr<HeapLog> log)
    : ring_(*reinterpret_cast<HeapRing*>(memory.data())),
      records_(memory.subspan(sizeof(HeapRing))),
      log_(std::move(log)),
      interval_(load_from_process(ring_.interval)),
      clock_shift_(monotonic_shift_of(log_->pid)) {
  if (load_from_process(ring_.protocol) != kHeapProtocol || interval_ == 0 ||
      interval_ > kLargestHeapInterval) {
    close();
  }
}

Nanoseconds HeapRingReader::joined_at() const {
  return own_time(load_from_process(ring_.joined_at));
}
bool HeapRingReader::runs_scripts() const { return load_from_process(ring_.runs_scripts) != 0; }

// The process may state any time at all.
Nanoseconds HeapRingReader::own_time(Nanoseconds stated) const {
  return static_cast<Nanoseconds>(static_cast<std::uint64_t>(stated) - clock_shift_);
}

void HeapRingReader::close() {
  log_->is_closed = true;
  __atomic_store_n(&ring_.is_closed, 1, __ATOMIC_RELEASE);
}

void HeapRingReader::doubt() {
  log_->changes.push_back({.time = time_, .ring_position = position_});
}

void HeapRingReader::count_losses(Batch& batch) {
  const auto lose = [&](LossCause cause, std::uint64_t count) {
    if (count != 0) batch.losses.push_back({{cause, count}, batch.time});
    return count != 0;
  };
  lose(LossCause::kHeapAllocations, take_gain(lost_allocations_, ring_.lost_allocations));
  if (!lose(LossCause::kHeapFrees, take_gain(lost_frees_, ring_.lost_frees))) return;
  doubted_until_ = load_from_process(ring_.head);
  doubt();
}

std::uint64_t HeapRingReader::read(Batch& batch, const Pass& pass) {
  if (log_->is_closed || (log_->since > batch.time.end && !pass.is_last)) return 0;
  const std::uint64_t start = position_;
  time_ = std::min(std::max(batch.time.begin, log_->since), batch.time.end);
  count_losses(batch);
  KnownStacks* outdated = pass.has_new_code ? log_->known_stacks.get() : nullptr;
  if (outdated != nullptr) outdated->forget(position_);
  const std::uint64_t end = std::min(load_from_process(ring_.head), released_ + records_.size());
  is_stuck_ = false;
  bool is_malformed = false;
  for (std::size_t taken = 0; position_ < end && taken < pass.most_records; ++taken) {
    const std::span<const std::byte> rest = records_.subspan(position_ & (records_.size() - 1));
    if (load_from_process(*reinterpret_cast<const std::uint64_t*>(rest.data())) !=
        heap_stamp(position_)) {
      is_stuck_ = position_ == start;
      if (!pass.is_last) break;
      position_ += sizeof(HeapRecord);
      continue;
    }
    auto record = copy_from_process<HeapRecord>(rest.data());
    record.time = own_time(record.time);
    if (!pass.is_last && record.time > batch.time.end &&
        record.time < batch.time.end + kFarthestAhead) {
      break;
    }
    is_malformed = record.size == 0 || record.size % sizeof(HeapRecord) != 0 ||
                   record.size > std::min<std::uint64_t>(rest.size(), end - position_) ||
                   !take(record, rest.data(), batch, pass);
    if (is_malformed) break;
    position_ += record.size;
  }
  if (outdated != nullptr) outdated->forget(position_);
  const bool is_cut_short = is_malformed || (pass.is_last && position_ < end);
  if (is_cut_short) {
    batch.losses.push_back(
        {{is_malformed ? LossCause::kMalformed : LossCause::kHeapFrees, 1}, {time_, time_}});
  }
  if (is_cut_short || (start < doubted_until_ && start != position_)) doubt();
  if (is_malformed || pass.is_last) close();
  return position_ - start;
}

// False if it makes no sense.
bool HeapRingReader::take(const HeapRecord& record, const std::byte* place, Batch& batch,
                          const Pass& pass) {
  if (record.kind == HeapRecordKind::kNothing) return true;
  time_ = std::clamp(record.time, time_, batch.time.end);
  HeapChange change{.kind = HeapChange::Kind::kFree,
                    .time = time_,
                    .address = record.address,
                    .blocks = 1,
                    .ring_position = position_};
  if (record.kind == HeapRecordKind::kFree) {
    log_->changes.push_back(std::move(change));
    return true;
  }
  if (record.kind > HeapRecordKind::kUnmap || record.size < sizeof(HeapBlockRecord)) return false;
  const auto block = copy_from_process<HeapBlockRecord>(place);
  change.bytes = block.bytes;
  if (record.address + block.bytes < record.address) return false;
  if (record.kind == HeapRecordKind::kUnmap) {
    change.kind = HeapChange::Kind::kUnmap;
    log_->changes.push_back(std::move(change));
    return true;
  }
  const bool is_mapping = record.kind == HeapRecordKind::kMap;
  if (block.stack_bytes > record.size - sizeof block) return false;
  if (block.bytes == 0 && (is_mapping || interval_ != 1)) return false;
  if (block.bytes > kLargestHeapBlock) return true;  // It only reserves addresses.
  change.kind = is_mapping ? HeapChange::Kind::kMap : HeapChange::Kind::kAllocate;
  if (!is_mapping && interval_ != 1) scale_sampled_block(change, interval_);
  log_->changes.push_back(std::move(change));
  find_stack(block, {place + sizeof block, block.stack_bytes}, batch, pass);
  return true;
}

void HeapRingReader::find_stack(const HeapBlockRecord& block, Bytes stack, Batch& batch,
                                const Pass& pass) {
  const KnownStacks::Copy copy{block.tid, block.call.registers[kHeapStackPointer],
                               block.call.registers[kHeapStackPointer + 1], stack};
  HeapChange& change = log_->changes.back();
  std::unique_ptr<Capture> script =
      pass.find_script && runs_scripts()
          ? pass.find_script(load_from_process(ring_.secret) + position_, copy.stack_pointer)
          : nullptr;
  if (log_->known_stacks && !script) change.stack = log_->known_stacks->find(copy);
  if (change.stack) {
    change.has_known_stack = true;
    ++repeats_;
    return;
  }
  Sample& sample = batch.samples.emplace_back();
  sample.heap = std::make_unique<HeapDetail>(log_, change);
  std::ranges::copy(block.call.registers, sample.heap->registers.begin());
  sample.heap->stack_pointer = copy.stack_pointer;
  sample.heap->program_counter = copy.program_counter;
  sample.heap->tid = copy.tid;
  sample.capture = std::move(script);
  sample.raw = {.time = time_,
                .pid = log_->pid,
                .ip = block.call.return_address - 1,
                // With room for the library's own frame, which is then dropped.
                .stack_depth = pass.stack_depth != 0 ? pass.stack_depth + 1 : 0,
                .register_abi = PERF_SAMPLE_REGS_ABI_64,
                .register_mask = kHeapRegisterMask,
                .registers = {sample.heap->registers.data(), kHeapRegisterCount},
                .stack = stack,
                .capture = sample.capture.get()};
  sample.event = log_->allocated_event;
  sample.tid = block.tid;
  sample.weight = change.bytes;
}

void HeapRingReader::release(Nanoseconds now) {
  const auto waiting = std::ranges::find(log_->changes, true, &HeapChange::awaits_stack);
  released_ = waiting != log_->changes.end() ? waiting->ring_position : position_;
  __atomic_store_n(&ring_.tail, released_, __ATOMIC_RELEASE);
  // Nobody is to wait for a reader that waits itself, perhaps for a thread that never comes back.
  if (!is_stuck_) __atomic_store_n(&ring_.drained_at, now + clock_shift_, __ATOMIC_RELEASE);
}

}  // namespace oprof
