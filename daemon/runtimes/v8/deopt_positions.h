// Maglev made no table of positions before V8 14. But each of its calls and checks can
// deoptimise, and says where in the source it is. All this may be anything.
#pragma once

#include <cstdint>
#include <vector>

#include "daemon/runtimes/v8/position_tables.h"

namespace oprof {

struct DeoptPoints {
  // By a point's number: where its call returns to, or else the exit that its checks jump to.
  std::vector<std::int32_t> code_offsets;
  std::int32_t first_exit = 0;
};

// For x86-64.
PositionTable deopt_positions(Bytes instructions, Bytes relocations, const DeoptPoints& points);

}  // namespace oprof
