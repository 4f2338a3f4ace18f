#pragma once

#include <string>

namespace oprof {

// The value of --threshold, "2.5" or "2.5%". Throws Error unless it is from 0 to 100.
double parse_threshold(const std::string& text);

}  // namespace oprof
