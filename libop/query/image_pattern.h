#pragma once

#include <string>
#include <vector>

#include "libop/model/catalog.h"

namespace oprof {

// What a user may mean by one item of image: or its kin: a glob, a path from here, a symbolic
// link, a command's name, or a file's base name.
class ImagePattern {
 public:
  explicit ImagePattern(const std::string& typed);

  // A bare name means the file in the working directory if that was sampled, and any file of that
  // name if not. Show it every image before asking for a match.
  void consider(const Image& image);
  [[nodiscard]] bool needs_to_consider() const { return !local_file_.empty(); }
  [[nodiscard]] bool matches(const Image& image) const;

 private:
  std::vector<std::string> path_globs_;
  std::string base_name_glob_;
  std::string local_file_;
  bool local_file_sampled_ = false;
  bool means_kernel_ = false;
};

}  // namespace oprof
