#include "libop/query/image_pattern.h"

#include <algorithm>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {

ImagePattern::ImagePattern(const std::string& typed) : path_globs_{typed} {
  const auto add_path = [&](const std::string& path) {
    path_globs_.push_back(absolute_path(path));
    if (auto resolved = real_path(path)) path_globs_.push_back(std::move(*resolved));
    // A deleted file, or a glob, may still lie in a directory that a link or ".." leads to.
    if (const auto directory = real_path(parent_directory(path))) {
      path_globs_.push_back(absolute_path(*directory + "/" + std::string(base_name(path))));
    }
  };
  add_path(typed);
  if (typed.find('/') == std::string::npos) {
    base_name_glob_ = typed;
    if (!is_directory(typed)) local_file_ = real_path(typed).value_or("");
    if (const auto command = find_program(typed)) add_path(*command);
  }
  const std::string_view name = base_name(typed);
  means_kernel_ = name == "vmlinux" || name.starts_with("vmlinux-") || name == "kallsyms" ||
                  name == "no-vmlinux" || typed == "kernel" || typed == "[kernel]";
}

void ImagePattern::consider(const Image& image) {
  local_file_sampled_ |= !local_file_.empty() && image.path == local_file_;
}

bool ImagePattern::matches(const Image& image) const {
  if (local_file_sampled_) return image.path == local_file_;
  if (means_kernel_ && image.kind == ImageKind::kKernel) return true;
  if (!base_name_glob_.empty() &&
      glob_matches(base_name_glob_, std::string(base_name(image.path)))) {
    return true;
  }
  return std::any_of(path_globs_.begin(), path_globs_.end(),
                     [&](const std::string& glob) { return glob_matches(glob, image.path); });
}

}  // namespace oprof
