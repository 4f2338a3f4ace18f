#include "libop/present/heap.h"

#include <fmt/format.h>

#include <map>

#include "libop/base/text.h"

namespace oprof {

std::uint64_t heap_sample_bytes(const Event& event) {
  constexpr std::uint64_t kUsual = 512 << 10;  // Under the daemon, each process chooses.
  if (!is_heap(event.kind) || event.count == 1) return 0;
  return event.count == 0 ? kUsual : event.count;
}

std::vector<std::string> unsure_notices(const Profile& profile) {
  std::map<EventId, std::uint64_t> bytes;
  for (const Count& count : profile.counts) {
    if (count.label != kNoLabel && is_unsure(profile, count)) bytes[count.event] += count.weight;
  }
  std::vector<std::string> notices;
  notices.reserve(bytes.size());
  for (const auto& [event, unsure] : bytes) {
    notices.push_back(fmt::format("{} of {} is unsure: frees were lost, so it may have been freed",
                                  format_size(unsure), profile.events[event].name));
  }
  return notices;
}

}  // namespace oprof
