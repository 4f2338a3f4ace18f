// What the page says in words: what was profiled, and how far to trust it.
#pragma once

#include <string>
#include <vector>

#include "libop/base/json_writer.h"
#include "report/html/page_model.h"

namespace oprof::page {

// When, for how long, and on what.
std::vector<std::string> facts_of(const Profile& profile);
void write_quality(JsonWriter& json, const Side& side);

}  // namespace oprof::page
