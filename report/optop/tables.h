// optop's levels, each a function of one snapshot.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "report/analysis/call_tree.h"
#include "report/analysis/groups.h"
#include "report/listing/listing.h"
#include "report/optop/feed.h"
#include "report/optop/table.h"

namespace oprof::top {

Grouping parse_grouping(std::string_view word);
GroupBy next_grouping(const Grouping& grouping);
Detail grouping_detail(const Grouping& grouping);
std::string_view grouping_title(const Grouping& grouping);  // "Programs"

// The key of the first row of groups, which holds all the others.
inline constexpr std::string_view kEverything = "*";
// The key of the row for the function itself, among its callers and callees.
inline constexpr std::string_view kOwnRow = "=";

// The samples of one event in one group. Percentages are of these.
class Scope {
 public:
  Scope(const Snapshot& snapshot, EventId event, const Grouping& grouping, std::string_view group);

  [[nodiscard]] Table groups() const;
  [[nodiscard]] Table functions() const;
  // These take the key of a row of functions(), or of calls().
  [[nodiscard]] Table calls(std::string_view key) const;
  [[nodiscard]] Table code(std::string_view key, bool assembly, Lister& lister) const;

  [[nodiscard]] bool has_stacks() const { return oprof::has_stacks(profile_, event_); }

 private:
  [[nodiscard]] std::string group_name(GroupId group) const;
  [[nodiscard]] std::string function_key(FunctionId function) const;
  [[nodiscard]] std::optional<FunctionId> find_function(std::string_view key) const;
  [[nodiscard]] Row tally_row(Tally part, Tally whole) const;
  [[nodiscard]] Row function_row(FunctionId function, Tally part, Tally whole) const;
  [[nodiscard]] std::string amount_title() const;
  [[nodiscard]] CallGraph graph() const;

  const Snapshot& snapshot_;
  const Profile& profile_;
  EventId event_;
  CountGroups groups_;
  CountFilter filter_;
};

}  // namespace oprof::top
