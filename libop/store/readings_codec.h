#pragma once

#include <string>

#include "libop/model/readings.h"
#include "libop/store/chunk.h"

namespace oprof {

// Times are stored to the microsecond, and sizes to the KiB.
std::string pack_readings(const MachineReadings& readings);
MachineReadings unpack_readings(PackedChunk packed);

}  // namespace oprof
