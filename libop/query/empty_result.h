#pragma once

#include "libop/query/inputs.h"
#include "libop/query/session_source.h"

namespace oprof {

// Why the specification chose nothing in that time, and what is there to choose.
EmptyResult explain_empty_result(const Inputs& inputs, const Specification& specification,
                                 TimeRange time);

}  // namespace oprof
