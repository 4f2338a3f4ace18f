#pragma once

#include "libop/base/json_writer.h"
#include "report/html/page_model.h"

namespace oprof::page {

// As tunables.js reads them.
void write_tunables(JsonWriter& json, const Model& model);

}  // namespace oprof::page
