#pragma once

#include <string>
#include <string_view>

namespace oprof {

// --output-dir. The paths come from debug information, and none may lead outside it.
class OutputTree {
 public:
  explicit OutputTree(const std::string& directory);

  // Writes DIRECTORY/PATH, unless that is the file `original` itself.
  void write(std::string_view path, std::string_view content, const std::string& original) const;

 private:
  std::string root_;
};

}  // namespace oprof
