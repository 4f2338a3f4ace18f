#include "daemon/service/closing_counters.h"

#include <fmt/format.h>

#include "libop/present/header.h"

namespace oprof {

void log_closing_counters(LogFile& log, const CollectorStatistics& statistics) {
  const auto count = [&](std::string_view what, std::uint64_t number) {
    log.write_plain(fmt::format("Nr. {}: {}", what, number));
  };
  count("non-backtrace samples", statistics.samples);
  count("samples without an image", statistics.unmapped_samples);
  count("truncated stacks", statistics.truncated_stacks);
  count("lost samples", statistics.lost_samples);
  for (const Loss& loss : statistics.losses) {
    count(fmt::format("lost ({})", describe(loss.cause).key), loss.count);
  }
}

}  // namespace oprof
