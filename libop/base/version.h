#pragma once

#include <string>
#include <string_view>

namespace oprof {

std::string_view version();

// What --version prints, in the form that scripts written for OProfile parse.
std::string version_line(std::string_view program);

}  // namespace oprof
