#include "control/import/perf_features.h"

#include <fmt/format.h>
#include <linux/perf_event.h>

#include <algorithm>

namespace oprof {
namespace {

enum Feature : unsigned {
  kTracingData = 1,
  kBuildIds = 2,
  kHostName = 3,
  kKernelRelease = 4,
  kArchitecture = 6,
  kCpuCount = 7,
  kCpuModel = 8,
  kCommandLine = 11,
  kEventNames = 12,
  kProcessorTrace = 18,
  kCountsOnly = 19,
  kDirectoryFormat = 24,
  kClockData = 29,
};

std::string up_to_nul(Bytes bytes) {
  const std::string_view text = text_of(bytes);
  return std::string(text.substr(0, text.find('\0')));
}

std::string padded_string(ByteReader& in) { return up_to_nul(in.take(in.read<std::uint32_t>())); }

std::vector<PerfFeatures::EventName> read_event_names(ByteReader& in) {
  std::vector<PerfFeatures::EventName> names;
  auto count = in.read<std::uint32_t>();
  const auto attr_size = in.read<std::uint32_t>();
  for (; count > 0 && in.ok(); --count) {
    in.skip(attr_size);
    const std::uint64_t id_count = in.read<std::uint32_t>();
    names.push_back({.name = padded_string(in)});
    ByteReader ids(in.take(id_count * sizeof(std::uint64_t)));
    if (!ids.at_end()) names.back().id = ids.read<std::uint64_t>();
  }
  return names;
}

std::string read_build_id(ByteReader& in, std::uint16_t misc) {
  constexpr std::size_t kLongest = 20;
  constexpr std::uint16_t kHasSize = 1 << 15;
  std::string id(text_of(in.take(kLongest)));
  const std::size_t size = in.read<std::uint32_t>() & 0xff;
  if ((misc & kHasSize) != 0) return id.substr(0, size);
  // Before Linux 5.10, perf filled a shorter one up with zeros.
  while (id.ends_with(std::string_view("\0\0\0\0", 4))) id.resize(id.size() - 4);
  return id;
}

}  // namespace

void PerfFeatures::read(std::uint64_t feature, Bytes bytes) {
  ByteReader in(bytes);
  switch (feature) {
    case kTracingData:
      tracing_data = text_of(bytes);
      break;
    case kBuildIds:
      read_build_ids(bytes);
      break;
    case kHostName:
      host.name = padded_string(in);
      break;
    case kKernelRelease:
      host.kernel_release = padded_string(in);
      break;
    case kArchitecture:
      host.architecture = padded_string(in);
      break;
    case kCpuCount:
      in.skip(sizeof(std::uint32_t));  // Those that exist; then those online.
      host.cpu_count = in.read<std::uint32_t>();
      break;
    case kCpuModel:
      host.cpu_model = padded_string(in);
      break;
    case kCommandLine:
      for (auto words = in.read<std::uint32_t>(); words > 0 && !in.at_end(); --words) {
        command_line.push_back(padded_string(in));
      }
      break;
    case kEventNames:
      event_names = read_event_names(in);
      break;
    case kClockData: {
      in.skip(2 * sizeof(std::uint32_t));  // Its version, and which clock.
      const auto wall = in.read<std::uint64_t>();
      const auto clock = in.read<std::uint64_t>();
      if (in.ok() && (wall | clock) >> 62 == 0) clock_offset = static_cast<WallTime>(wall - clock);
      break;
    }
    case kProcessorTrace:
      has_processor_trace = true;
      break;
    case kCountsOnly:
      has_counts_only = true;
      break;
    case kDirectoryFormat:
      has_parts = true;
      break;
    default:
      break;
  }
}

void PerfFeatures::read_build_ids(Bytes records) {
  for (ByteReader in(records); !in.at_end();) {
    const auto header = in.read<perf_event_header>();
    ByteReader entry(in.take(header.size - sizeof header));
    entry.skip(sizeof(std::uint32_t));  // Which machine.
    const std::string id = read_build_id(entry, header.misc);
    std::string path = up_to_nul(entry.take(entry.remaining()));
    const unsigned mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (path.empty() || mode >= PERF_RECORD_MISC_GUEST_KERNEL) continue;
    // Where perf found the kernel's file, it gives that name.
    if (mode == PERF_RECORD_MISC_KERNEL && path.find("/vmlinux") != std::string::npos) {
      path = kPerfKernelName;
    }
    if (const auto [known, fresh] = build_ids.try_emplace(path, id); known->second != id) {
      known->second.clear();
    }
  }
}

std::string PerfFeatures::tracepoint_name(std::uint64_t id) const {
  constexpr std::string_view kLabel = "name: ";
  const std::size_t end = tracing_data.find(fmt::format("\nID: {}\n", id));
  const std::size_t label = end == std::string::npos ? end : tracing_data.rfind(kLabel, end);
  if (label == std::string::npos) return {};
  return tracing_data.substr(label + kLabel.size(), end - label - kLabel.size());
}

}  // namespace oprof
