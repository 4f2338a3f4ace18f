#pragma once

#include <cstdint>
#include <string>

namespace oprof {

enum class Preload : std::uint8_t { kFirst, kLast };

// "LD_PRELOAD=...", with one of the libraries that we install beside those that it has now. Throws
// if that is missing, or lies where the variable cannot name it.
std::string preload_variable(const std::string& library, Preload place = Preload::kLast);

}  // namespace oprof
