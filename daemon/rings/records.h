// Decodes perf records. A record is 8-byte aligned, and the results point into it.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "daemon/code/capture.h"
#include "daemon/code/map_records.h"
#include "libop/base/byte_reader.h"
#include "libop/base/time.h"

namespace oprof {

// What the kernel gives for a task that has already been reaped, and for its own mappings.
inline constexpr std::uint32_t kNoTask = ~std::uint32_t{0};

// In an attr's masks of registers.
#if defined(__aarch64__)
inline constexpr unsigned kStackPointerBit = 31;    // PERF_REG_ARM64_SP
inline constexpr unsigned kProgramCounterBit = 32;  // PERF_REG_ARM64_PC
#else
inline constexpr unsigned kStackPointerBit = 7;    // PERF_REG_X86_SP
inline constexpr unsigned kProgramCounterBit = 8;  // PERF_REG_X86_IP
#endif

// The records of one event: what they hold, and what its samples count as.
struct Stream {
  perf_event_attr attr{};
  std::uint32_t event = 0;  // From Recorder::add_event().
  // Of the idle task's samples, only those in which it served an interrupt leave the ring.
  bool keeps_only_interrupts = false;
};

// A record in a ring or a file, on its way to be put in order.
struct RecordRef {
  Nanoseconds time = 0;
  Bytes bytes;  // Empty marks the moment from which task records may be missing.
  const Stream* stream = nullptr;
  SampleCapture* capture = nullptr;  // A sample's, for its reader to take.
  std::uint64_t hits = 0;            // Unless 0, what a sample weighs in place of its period.
};

// Records of one time keep their order.
void sort_by_time(std::vector<RecordRef>& records);

inline perf_event_header header_of(Bytes record) {
  return ByteReader(record).read<perf_event_header>();
}
// Both are 0 where the record has none.
Nanoseconds time_of(Bytes record, const perf_event_attr& attr);
std::uint64_t id_of(Bytes record, const perf_event_attr& attr);
// Of a record other than a sample; ~0 where it has none.
std::uint32_t cpu_of(Bytes record, const perf_event_attr& attr);

std::uint32_t sampled_pid(Bytes sample, const perf_event_attr& attr);

struct SampleRecord {
  std::uint64_t ip = 0;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint32_t cpu = ~std::uint32_t{0};
  bool in_kernel = false;
  std::uint8_t guest_mode = 0;  // As a RawSample's.
  std::uint64_t period = 0;
  std::uint64_t count = 0;  // The event's so far, if it is not one of a group.
  std::span<const std::uint64_t> callchain;
  std::uint64_t register_abi = 0;
  std::span<const std::uint64_t> registers;
  Bytes stack;  // Only the part that the kernel could copy.
  std::span<const std::uint64_t> interrupted_registers;  // The kernel's, if it was running.
  std::uint64_t cgroup = 0;
};
std::optional<SampleRecord> decode_sample(Bytes record, const perf_event_attr& attr);

// PERF_RECORD_FORK and PERF_RECORD_EXIT.
struct LifeRecord {
  std::uint32_t pid = 0;
  std::uint32_t parent_pid = 0;
  std::uint32_t tid = 0;
  std::uint32_t parent_tid = 0;
};
std::optional<LifeRecord> decode_life(Bytes record);

struct CommRecord {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::string_view name;
  bool exec = false;
};
std::optional<CommRecord> decode_comm(Bytes record);

// `time` is only passed on. The first takes PERF_RECORD_MMAP and PERF_RECORD_MMAP2.
std::optional<MapRecord> decode_mmap(Bytes record, Nanoseconds time = 0);
std::optional<KernelSymbolRecord> decode_ksymbol(Bytes record, Nanoseconds time = 0);

// PERF_RECORD_READ of an event that stands alone: its count in a thread that has ended.
struct ReadRecord {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint64_t value = 0;
};
std::optional<ReadRecord> decode_read(Bytes record);

// How many records PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES says were dropped.
std::uint64_t decode_lost(Bytes record);

}  // namespace oprof
