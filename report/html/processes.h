#pragma once

#include <vector>

#include "report/html/page_model.h"

namespace oprof::page {

// Gives the side a Thread for each Task, and the processes that bear on them: their own, their
// ancestors, and siblings of the same name that ended before any sample fell in them.
void add_threads(Side& side);

// Drops the processes that are not marked, unless they are the ancestors of one that is.
void keep_processes(Side& side, std::vector<bool> marked);

}  // namespace oprof::page
