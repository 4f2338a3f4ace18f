#pragma once

#include <cstdint>

#include "daemon/runtimes/hotspot/java_code.h"
#include "daemon/runtimes/hotspot/jvm_layout.h"

namespace oprof {

// From the address of HotSpot's Method. These can hang, and throw as JvmMemory does.
JavaMethod read_method(const JvmMemory& memory, const JvmLayout& layout, std::uint64_t address);
// False once its class has been unloaded, and another has its memory.
bool is_still_there(const JvmMemory& memory, const JavaMethod& method);

}  // namespace oprof
