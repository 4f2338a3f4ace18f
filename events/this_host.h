#pragma once

#include "libop/model/slice.h"

namespace oprof {

Host this_host();

}  // namespace oprof
