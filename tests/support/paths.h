#pragma once

#include <string>

namespace oprof::test {

std::string source_path(const std::string& relative);
std::string build_path(const std::string& relative);

}  // namespace oprof::test
