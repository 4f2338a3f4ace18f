#pragma once

#include <string>

namespace oprof {

// "LD_PRELOAD=...", with one of the libraries that we install after those that it has now. Throws
// if that is missing, or lies where the variable cannot name it.
std::string preload_variable(const std::string& library);

}  // namespace oprof
