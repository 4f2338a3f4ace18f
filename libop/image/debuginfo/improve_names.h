#pragma once

#include <string>
#include <vector>

#include "libop/image/debuginfo/image_finder.h"
#include "libop/model/catalog.h"

namespace oprof {

// Names what was unnamed when recorded, from debug files that can be found now. Symbols are
// added, and Location::symbol and Image::names change; no id changes its meaning. It prints
// nothing, and returns its warnings.
std::vector<std::string> improve_names(Catalog& catalog, ImageSearch search);

}  // namespace oprof
