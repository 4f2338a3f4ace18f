// How ordered events reach the Recorder. Most need no unwinding, and come by the million, so they
// are no Samples. Times are CLOCK_MONOTONIC.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libop/model/trace.h"

namespace oprof {

// What many events have in common.
struct TraceName {
  TraceKind kind = TraceKind::kSample;
  std::string text;
  Labels labels;

  // The sink's memory of where these are in the open catalog.
  mutable std::uint64_t catalog = 0;
  mutable StringId text_id = 0;
  mutable LabelId labels_id = 0;
};

struct TraceRecord {
  Nanoseconds end = 0;
  Nanoseconds duration = 0;
  std::int64_t value = 0;
  const TraceName* name = nullptr;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint32_t cpu = kAnyCpu;
  bool has_value = false;
  bool unfinished = false;
  bool provisional = false;  // It goes on, and will be given again when it ends.
};

class TraceBatch {
 public:
  // It lasts as long as this. Past a limit on their number, new names lose their labels' values.
  const TraceName* name(TraceKind kind, std::string_view text, Labels labels = {}) {
    constexpr std::size_t kMostNames = 200'000;
    std::string key = static_cast<char>(kind) + std::string(text);
    for (const Label& label : labels) key.append(1, '\0').append(label.text);
    if (names_.size() >= kMostNames && !names_.contains(key)) {
      key.resize(1 + text.size());
      key.append(labels.size(), '\0');
      for (Label& label : labels) label.text = kOtherValue;
    }
    return &names_.try_emplace(key, TraceName{kind, std::string(text), std::move(labels)})
                .first->second;
  }

  // Each thread's in the order of their ends. Those from beyond the horizon stay for their turn.
  std::vector<TraceRecord> records;
  std::vector<TraceGap> gaps;

 private:
  std::map<std::string, TraceName> names_;
};

}  // namespace oprof
