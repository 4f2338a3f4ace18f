// optop's two loops.
#pragma once

#include <cstdint>

#include "report/optop/feed.h"
#include "report/optop/tables.h"

namespace oprof::top {

struct ViewOptions {
  Window window;
  Nanoseconds interval = kSecond;
  Grouping grouping = GroupBy::kProgram;
  std::uint64_t iterations = 0;  // 0 for no end.
  std::uint64_t rows = 20;       // Of each table in batch mode; 0 for all.
};

void run_batch(Feed& feed, const ViewOptions& options);
void run_interactive(Feed& feed, const ViewOptions& options, const ReadOptions& read);

}  // namespace oprof::top
