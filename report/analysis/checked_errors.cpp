#include "report/analysis/checked_errors.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <tuple>

#include "libop/model/checked_error.h"

namespace oprof {

std::vector<CheckedError> sum_errors(const Profile& profile) {
  // Each run has locations of its own, so a stack is known by its names and lines.
  const auto place_of = [&](const Count& count) {
    std::vector<std::tuple<std::string_view, StringId, std::uint32_t>> frames;
    const auto add = [&](LocationId id) {
      const Symbol& symbol = profile.symbols[profile.locations[id].symbol];
      frames.emplace_back(symbol.name, symbol.definition.file, profile.locations[id].line);
    };
    add(count.leaf);
    profile.walk(count.callers, add);
    return frames;
  };
  using Key = std::tuple<std::string_view, std::string_view, decltype(place_of({}))>;
  std::map<Key, CheckedError> sums;
  for (const Count& count : profile.counts) {
    const Event& event = profile.events[count.event];
    const Labels& labels = profile.labels[count.label];
    if (event.kind != EventKind::kChecked || labels.empty()) continue;
    const std::string_view kind = label_value(labels, kErrorKindKey);
    const std::string_view message = labels.size() > 1 ? labels[1].text : kind;
    CheckedError& error =
        sums.try_emplace({kind, message, place_of(count)}, CheckedError{&count, kind, message})
            .first->second;
    (event.name == kErrorsEvent ? error.count : error.bytes) += count.weight;
  }
  std::vector<CheckedError> errors;
  errors.reserve(sums.size());
  for (const auto& [key, error] : sums) errors.push_back(error);
  std::ranges::stable_sort(errors, std::greater(), [](const CheckedError& error) {
    return std::tuple(error.bytes == 0, error.bytes, error.count);
  });
  return errors;
}

}  // namespace oprof
