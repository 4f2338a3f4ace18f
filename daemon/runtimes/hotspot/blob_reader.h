#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "daemon/runtimes/hotspot/java_code.h"
#include "daemon/runtimes/hotspot/jvm_layout.h"

namespace oprof {

// Null if the address holds no Method.
using MethodFinder = std::function<std::shared_ptr<const JavaMethod>(std::uint64_t address)>;

// The blob that holds that address. These can hang, and throw as JvmMemory does.
CodeBlob read_blob(const JvmMemory& memory, const JvmLayout& layout, std::uint64_t address,
                   const MethodFinder& find_method);
// False once it has been freed.
bool is_still_there(const JvmMemory& memory, const JvmLayout& layout, const CodeBlob& blob);

// A function for code that is no method's, or whose method is shown apart.
SharedFunction generated_function(std::string name);

}  // namespace oprof
