#pragma once

#include <cstddef>

#include "report/html/page_model.h"

namespace oprof::page {

// Gives up detail until the model should deflate to about `budget` bytes, and says what in
// model.pruning. Rare stacks go first, then small threads and fine time. Every total stays exact.
void prune(Model& model, std::size_t budget);

}  // namespace oprof::page
