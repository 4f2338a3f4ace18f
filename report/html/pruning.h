#pragma once

#include <cstddef>

#include "report/html/page_model.h"

namespace oprof::page {

// Gives up detail until the model should deflate to about `budget` bytes, and says what in
// model.pruning. The totals of events and programs stay exact.
void prune(Model& model, std::size_t budget);

}  // namespace oprof::page
