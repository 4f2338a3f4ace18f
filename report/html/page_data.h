#pragma once

#include <string>

#include "report/html/page_model.h"

namespace oprof::page {

// The JSON that page/data.js describes. It is no interface: it ships only with its reader.
std::string to_json(const Model& model, const PageOptions& options);

}  // namespace oprof::page
