#pragma once

#include "libop/query/query.h"
#include "libop/query/sources.h"

namespace oprof {

// Why the specification chose nothing in that time, and what is there to choose.
EmptyResult explain_empty_result(const Sources& sources, const Specification& specification,
                                 TimeRange time);

}  // namespace oprof
