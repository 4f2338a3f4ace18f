#pragma once

#include "libop/model/slice.h"

namespace oprof {

// This machine, now.
Host describe_host();

}  // namespace oprof
