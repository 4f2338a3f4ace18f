// The page's lists of moments, which the analyses find once, in the whole profile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/stall_sums.h"
#include "report/html/page_model.h"

namespace oprof::page {

struct Moment {
  EventId event = 0;
  TimeRange time;
  std::string_view program;
  std::int64_t thread = kNone;
  FunctionId function = 0;
  std::string text;
  double weight = 0;
  double usual_weight = -1;  // Only a spike has one.
};

struct MomentList {
  std::string name;
  std::string note;
  std::optional<EventId> event;  // The one that it is shown with, if not with all.
  std::vector<Moment> moments;
};

// It stands among the counts only for the list. A level of 0 has no weight either.
inline bool is_listed_wait(const Count& count) { return is_long_wait(count) && count.longest != 0; }

// None for a comparison.
std::vector<MomentList> moment_lists(const Model& model, const PageOptions& options);

}  // namespace oprof::page
