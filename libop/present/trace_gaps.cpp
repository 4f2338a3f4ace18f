#include "libop/present/trace_gaps.h"

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "libop/present/header.h"
#include "libop/present/phrases.h"

namespace oprof {
namespace {

std::pair<std::string_view, std::string_view> why_dropped(LossCause cause) {
  switch (cause) {
    case LossCause::kRingFull:
      return {"a ring was full", "raise --ring-budget, or trace less"};
    case LossCause::kSizeLimit:
      return {"the trace had reached its size limit", "raise --trace-limit"};
    case LossCause::kThrottled:
      return {"the kernel skipped them", "trace less, or lower the rate"};
    case LossCause::kDiskFull:
      return {"the disk was full", "free some space"};
    case LossCause::kTableFull:
      return {"threads did not fit in the kernel's table", "trace fewer processes"};
    default:
      return {describe(cause).what, describe(cause).remedy};
  }
}

}  // namespace

std::vector<Loss> dropped_in(const std::vector<TraceGap>& gaps) {
  std::vector<Loss> losses;
  for (const TraceGap& gap : gaps) add_loss(losses, gap.loss);
  return losses;
}

std::string describe_dropped(const Loss& loss) {
  return fmt::format("{} dropped: {}", counted(loss.count, "event", "events"),
                     why_dropped(loss.cause).first);
}

std::string explain_dropped(const Loss& loss) {
  return fmt::format("{}; {}", describe_dropped(loss), why_dropped(loss.cause).second);
}

}  // namespace oprof
