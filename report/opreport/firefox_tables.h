#pragma once

#include <cmath>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "libop/base/json_writer.h"
#include "report/analysis/function_stacks.h"
#include "report/analysis/numbering.h"

namespace oprof {

inline constexpr double kJsonNull = NAN;  // As JsonWriter writes it.

// What all threads of a Firefox Profiler's file share. Stacks come from the counts and from the
// trace, so functions go by name.
class FirefoxTables {
 public:
  // Each TraceKind has one, from the last on.
  enum Category : int { kOther, kUser, kKernel, kJit, kFirstTraceKind };

  std::uint32_t string(std::string_view text);
  // A row of the stack table, or kJsonNull for the root.
  double stack(const FunctionStacks& from, FrameTree::NodeId node);

  // As fields of the whole, and of its "meta".
  void write(JsonWriter& json);
  static void write_categories(JsonWriter& json);

 private:
  using Func = std::tuple<std::uint32_t, std::int64_t, Category>;  // Name, and library or -1.

  std::uint32_t function(const FunctionStacks& from, FunctionId id);
  void write_libraries(JsonWriter& json) const;
  void write_stacks(JsonWriter& json) const;
  void write_functions(JsonWriter& json);

  Numbering<std::string> strings_;
  Numbering<std::pair<std::string, std::string>> libraries_;  // Name and path.
  Numbering<Func> functions_;
  FrameTree tree_;
  std::map<const FunctionStacks*, std::vector<FrameTree::NodeId>> nodes_;  // Ours for each of its.
};

}  // namespace oprof
