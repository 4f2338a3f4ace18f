#pragma once

#include <cstddef>
#include <string>

#include "libop/base/json_writer.h"
#include "report/html/page.h"

namespace oprof::page {

// The Trace of tracks.js, with times from `start`. Of more events than the options allow, it holds
// the longest, and how many others were where.
void write_trace(JsonWriter& json, WallTime start, const PageOptions& options);

// The part of the page's budget that it takes.
std::size_t trace_bytes(const PageOptions& options);

}  // namespace oprof::page
