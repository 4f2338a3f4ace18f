// Small pieces of text for people.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libop/base/time.h"

namespace oprof {

// "1.250", or "-" if it is unknown.
std::string in_seconds(std::optional<Nanoseconds> time, int decimals = 3);
// "1 thread", "2 threads"
std::string counted(std::uint64_t count, std::string_view one, std::string_view many);
// printable(), and cut to `width` characters with "...".
std::string shortened(std::string_view text, std::size_t width);

}  // namespace oprof
