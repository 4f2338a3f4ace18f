// Makes perf records as the kernel lays them out.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "daemon/rings/ring.h"
#include "libop/base/byte_reader.h"

namespace oprof::test {

using Words = std::vector<std::uint64_t>;

inline Bytes bytes_in(const Words& words) { return std::as_bytes(std::span(words)); }
inline std::uint64_t halves(std::uint32_t first, std::uint32_t second) {
  return first | std::uint64_t{second} << 32;
}

inline perf_event_attr flat_attr() {
  perf_event_attr attr{};
  attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD;
  prepare_for_ring(attr);
  return attr;
}

inline Words make_record(std::uint32_t type, std::uint16_t misc, Words body) {
  const auto size = static_cast<std::uint32_t>(8 + 8 * body.size());
  body.insert(body.begin(), halves(type, misc | size << 16));
  return body;
}

// These are for flat_attr().
inline Words sample_record(std::uint64_t time, std::uint32_t pid, std::uint64_t ip,
                           std::uint32_t cpu = 0, std::uint64_t period = 1000) {
  return make_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                     {1, ip, halves(pid, pid), time, cpu, period});
}

inline Words side_record(std::uint32_t type, std::uint16_t misc, std::uint64_t time, Words body,
                         std::string_view text = {}) {
  if (!text.empty()) {
    const std::size_t at = body.size();
    body.resize(at + text.size() / 8 + 1);
    text.copy(reinterpret_cast<char*>(&body[at]), text.size());
  }
  body.insert(body.end(), {0, time, 0, 1});
  return make_record(type, misc, std::move(body));
}

inline Words exec_record(std::uint64_t time, std::uint32_t pid, std::string_view name) {
  return side_record(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, time, {halves(pid, pid)}, name);
}

// `inode` tells one file from another.
inline Words mmap_record(std::uint64_t time, std::uint32_t pid, std::uint64_t start,
                         std::string_view path, std::uint64_t inode) {
  return side_record(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, time,
                     {halves(pid, pid), start, 0x1000, 0, halves(8, 1), inode, 0, halves(5, 2)},
                     path);
}

}  // namespace oprof::test
