#include "control/import/record_encoder.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "libop/base/text.h"

namespace oprof {
namespace {

// A record's size has 16 bits. These leave room for the fields that we add.
constexpr std::size_t kMostWords = 0xffff / 8;
constexpr std::size_t kMostChainWords = kMostWords - 128;
constexpr std::size_t kMostTextBytes = 8192;

template <typename T>
std::span<T> at_most(std::span<T> items, std::size_t count) {
  return items.first(std::min(items.size(), count));
}

}  // namespace

perf_event_attr RecordEncoder::attr_for(const perf_event_attr& recorded) {
  perf_event_attr attr = recorded;
  attr.sample_id_all = 1;
  attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                     PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  return attr;
}

void RecordEncoder::put(Bytes bytes) {
  if (bytes.empty()) return;
  const std::size_t at = words_.size();
  words_.resize(at + (bytes.size() + 7) / 8);
  std::memcpy(&words_[at], bytes.data(), bytes.size());
}

void RecordEncoder::begin() {
  start_ = words_.size();
  words_.push_back(0);
}

void RecordEncoder::end(perf_event_header header) {
  header.size = 8 * (words_.size() - start_);
  std::memcpy(&words_[start_], &header, sizeof header);
}

void RecordEncoder::end_with_ids(const PerfRecord& record, perf_event_header header,
                                 std::uint32_t cpu) {
  words_.insert(words_.end(), {0, static_cast<std::uint64_t>(record.time), cpu, record.event});
  end(header);
}

void RecordEncoder::add(const PerfRecord& record, const SampleRecord& sample) {
  begin();
  words_.insert(words_.end(), {record.event, sample.ip});
  put(sample.pid, sample.tid);
  const auto chain = at_most(sample.callchain, kMostChainWords);
  words_.insert(words_.end(),
                {static_cast<std::uint64_t>(record.time), sample.cpu, sample.period, chain.size()});
  put(std::as_bytes(chain));
  words_.push_back(sample.register_abi);
  put(std::as_bytes(sample.registers));
  const Bytes stack = at_most(sample.stack, 8 * (kMostWords - 2 - (words_.size() - start_)));
  words_.push_back((stack.size() + 7) / 8 * 8);
  put(stack);
  if (!stack.empty()) words_.push_back(stack.size());
  end(record.header);
}

void RecordEncoder::add(const PerfRecord& record, const MapRecord& map) {
  perf_event_header header{PERF_RECORD_MMAP2, 0, 0};
  begin();
  put(map.pid, map.tid);
  words_.insert(words_.end(), {map.start, map.length, map.file_offset});
  if (map.build_id.empty()) {
    put(map.device_major, map.device_minor);
    words_.insert(words_.end(), {map.inode, map.generation});
  } else {
    header.misc = PERF_RECORD_MISC_MMAP_BUILD_ID;
    std::string identity{static_cast<char>(map.build_id.size() / 2), 0, 0, 0};
    for (std::size_t at = 0; at < map.build_id.size(); at += 2) {
      identity += static_cast<char>(parse_unsigned(map.build_id.substr(at, 2), 16).value_or(0));
    }
    identity.resize(24);
    put(bytes_of(identity));
  }
  put(/*protection*/ 0, map.shared ? MAP_SHARED : MAP_PRIVATE);
  put(at_most(bytes_of(map.path), kMostTextBytes));
  words_.push_back(0);
  end_with_ids(record, header, kAnyCpu);
}

void RecordEncoder::add(const PerfRecord& record, std::uint32_t cpu) {
  begin();
  put(at_most(record.bytes.subspan(sizeof record.header), kMostTextBytes));
  end_with_ids(record, record.header, cpu);
}

}  // namespace oprof
