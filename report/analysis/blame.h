#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "report/analysis/functions.h"

namespace oprof {

// Visits each function of a count's stack once, however often it recurses.
class StackFunctions {
 public:
  explicit StackFunctions(const Functions& functions)
      : functions_(functions), seen_in_(functions.size()) {}

  // Calls visit(FunctionId, depth), where the leaf's depth is 0.
  template <typename Visit>
  void walk(const Count& count, Visit visit) {
    ++walks_;
    std::size_t depth = 0;
    const auto enter = [&](LocationId location) {
      const FunctionId function = functions_.at(location);
      if (std::exchange(seen_in_[function], walks_) != walks_) visit(function, depth);
      ++depth;
    };
    enter(count.leaf);
    functions_.profile().walk(count.callers, enter);
  }

 private:
  const Functions& functions_;
  std::vector<std::size_t> seen_in_;
  std::size_t walks_ = 0;
};

// Names the function behind a change. Its callers grow by as much as it does, and so may its
// callees. Of those that explain most of the growth, this prefers one that was absent before, then
// the program's own code, and then the innermost.
class Blame {
 public:
  Blame(const Functions& functions, ImageId program)
      : functions_(functions), stacks_(functions), program_(program) {}

  // The factors must bring both sides to the same length of time.
  void add_before(const Count& count, double factor);
  void add_after(const Count& count, double factor);
  [[nodiscard]] FunctionId culprit() const;

 private:
  struct Sums {
    double before = 0;
    double after = 0;
    double depth = 0;  // Weighted as `after` is.
  };
  [[nodiscard]] int distance_from_program(FunctionId function) const;

  const Functions& functions_;
  StackFunctions stacks_;
  ImageId program_;
  std::map<FunctionId, Sums> sums_;
};

}  // namespace oprof
