#include "bench/replay/recorded_rings.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "control/command/held_command.h"
#include "daemon/rings/ring_plan.h"
#include "daemon/sources/perf/channels.h"
#include "events/cpus.h"

namespace oprof {
namespace {

// Where the collector's records have these, in words: from the start of a sample, and back from
// the end of the others.
constexpr std::size_t kSampleTask = 3;
constexpr std::size_t kSampleTime = 4;
constexpr std::size_t kSampleCpu = 5;
constexpr std::size_t kTrailerTime = 3;
constexpr std::size_t kTrailerCpu = 2;

// A sample keeps only the part of its stack that is in use, as the sample hook copies it.
KeptRecord keep(const RecordRef& record, Nanoseconds start) {
  KeptRecord kept{.time = record.time - start};
  Bytes bytes = record.bytes;
  perf_event_header header = header_of(bytes);
  const Bytes stack = header.type == PERF_RECORD_SAMPLE
                          ? decode_sample(bytes, record.stream->attr).value_or(SampleRecord{}).stack
                          : Bytes();
  const std::size_t before_stack = stack.empty() ? 0 : stack.data() - bytes.data();
  if (!stack.empty()) bytes = bytes.first(std::min(before_stack + stack.size(), bytes.size()));
  kept.words.resize((bytes.size() + 7) / 8);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(kept.words)).begin());
  if (stack.empty()) return kept;
  const std::size_t stack_words = (stack.size() + 7) / 8;
  kept.words[kept.words.size() - stack_words - 1] = 8 * stack_words;
  kept.words.push_back(stack.size());
  header.size = static_cast<std::uint16_t>(8 * kept.words.size());
  std::memcpy(kept.words.data(), &header, sizeof header);
  return kept;
}

// Follows the command's family through the records, which come in order of time.
bool is_family(const RecordRef& record, std::set<std::uint32_t>& family) {
  const std::uint32_t type = header_of(record.bytes).type;
  if (type == PERF_RECORD_SAMPLE) {
    return family.contains(
        decode_sample(record.bytes, record.stream->attr).value_or(SampleRecord{}).pid);
  }
  const LifeRecord task = decode_life(record.bytes).value_or(LifeRecord{});
  if (type == PERF_RECORD_FORK && family.contains(task.parent_pid)) family.insert(task.pid);
  return (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_COMM ||
          type == PERF_RECORD_MMAP2) &&
         family.contains(task.pid);
}

}  // namespace

RecordedRings record_rings(const std::vector<std::string>& command, std::uint32_t rate_hz) {
  HeldCommand child(command);
  const Channel channel =
      make_channel(resolve_events({fmt::format("TIMER:{}Hz", rate_hz)}).events.at(0),
                   {.stack_depth = 4096, .stack_copy = kLargestStackCopy});
  perf_event_attr tasks = dummy_attr();
  tasks.task = tasks.comm = tasks.comm_exec = tasks.mmap = tasks.mmap2 = 1;
  RecordedRings recorded{.event = {channel.resolved.event, channel.resolved.encodings.at(0).attr}};
  RingSet rings({.cpus = online_cpus()}, 16 << 20,
                {channel, {.resolved = {.encodings = {{.attr = tasks}}}}});

  std::map<std::uint32_t, std::vector<KeptRecord>> by_cpu;
  std::set<std::uint32_t> family = {static_cast<std::uint32_t>(child.pid())};
  const Nanoseconds start = monotonic_now();
  rings.set_enabled(true);
  child.release();
  for (bool running = true; running;) {
    poll(nullptr, 0, 20);
    running = !child.poll();
    std::vector<RecordRef> records;
    rings.begin_pass(monotonic_now(), false, records);
    sort_by_time(records);
    for (const RecordRef& record : records) {
      if (!is_family(record, family)) continue;
      const bool sample = header_of(record.bytes).type == PERF_RECORD_SAMPLE;
      KeptRecord kept = keep(record, start);
      const std::size_t cpu_at = sample ? kSampleCpu : kept.words.size() - kTrailerCpu;
      by_cpu[static_cast<std::uint32_t>(kept.words[cpu_at])].push_back(std::move(kept));
    }
    rings.end_pass();
  }
  if (child.wait() != 0) throw Error(command[0] + " failed");
  recorded.length = monotonic_now() - start;
  for (auto& [cpu, records] : by_cpu) recorded.cpus.push_back(std::move(records));
  return recorded;
}

SimulatedCpu::SimulatedCpu(const std::vector<KeptRecord>& records, std::size_t ring_bytes)
    : records_(records), ring_(ring_bytes / 8) {}

void SimulatedCpu::rewind(Disguise disguise) {
  disguise_ = disguise;
  next_ = 0;
}

std::uint64_t& SimulatedCpu::word(std::size_t index) {
  return ring_[(control_.data_head / 8 + index) & (ring_.size() - 1)];
}

void SimulatedCpu::write(const KeptRecord& record, std::size_t words) {
  for (std::size_t i = 0; i < record.words.size(); ++i) word(i) = record.words[i];
  const std::uint64_t both_ids = disguise_.pid_offset * 0x1'0000'0001;
  const auto type = static_cast<std::uint32_t>(word(0));
  const bool sample = type == PERF_RECORD_SAMPLE;
  word(sample ? kSampleTask : 1) += both_ids;
  if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) word(2) += both_ids;
  word(sample ? kSampleTime : words - kTrailerTime) = disguise_.start + record.time;
  word(sample ? kSampleCpu : words - kTrailerCpu) = disguise_.cpu;
  control_.data_head += 8 * words;
}

Nanoseconds SimulatedCpu::fill(Nanoseconds time) {
  for (; !exhausted() && disguise_.start + records_[next_].time < time; ++next_) {
    const KeptRecord& record = records_[next_];
    const std::size_t size = header_of(std::as_bytes(std::span(record.words))).size;
    if (control_.data_head - control_.data_tail + size > reader_.capacity()) {
      return disguise_.start + record.time;
    }
    write(record, size / 8);
  }
  return time;
}

}  // namespace oprof
