#include "annotate/opannotate/output_tree.h"

#include <sys/stat.h>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {

OutputTree::OutputTree(const std::string& directory) {
  make_directories(directory);
  root_ = real_path(directory).value_or(directory);
  if (root_ == "/") {
    throw Error("--output-dir=/ would overwrite the source files", "name a new directory");
  }
}

void OutputTree::write(std::string_view path, std::string_view content,
                       const std::string& original) const {
  std::string target = root_;
  for (const std::string_view part : split(path, '/')) {
    if (part.empty() || part == ".") continue;
    target.append("/").append(part == ".." ? "__" : part);
    if (read_link(target)) {
      throw Error(target + " is a symbolic link, which may lead out of the output directory",
                  "remove it, or name a new directory");
    }
  }
  if (target == real_path(original)) {
    throw Error("the annotated copy would overwrite the source file " + target,
                "give --output-dir a new directory");
  }
  // A copy is no more readable than its original.
  struct stat status {};
  const mode_t mode = ::stat(original.c_str(), &status) == 0 ? status.st_mode & 0066 : 0;
  make_directories(parent_directory(target));
  write_file(target, content, 0600 | mode);
}

}  // namespace oprof
