#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "daemon/code/frames.h"
#include "daemon/recorder/sample.h"
#include "libop/model/catalog_stream.h"

namespace oprof {

// Completes the labels of waits with what takes an image to tell: the variable that a futex lies
// in, and the stack of a waker or a lender.
class WaitLabels {
 public:
  // Whether the wait must be put aside for one of those. It starts the reading of an image.
  // Ask only of a sample that would else go on.
  static bool are_awaited(const Sample& wait);
  // For the sample of such a stack, in place of counting it.
  void keep_stack(const WaitDetail& owner, InternedSample stack, CatalogStream& catalog);
  LabelId intern(const Sample& wait, CatalogStream& catalog) const;
  void catalog_replaced();

 private:
  std::uint64_t catalog_ = 1;
  std::map<std::pair<StackId, LocationId>, StackId> stacks_;  // By callers and leaf.
};

}  // namespace oprof
