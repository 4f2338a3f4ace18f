#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "libop/image/debuginfo/image_locator.h"
#include "libop/image/debuginfo/split_unit.h"

namespace oprof {

// Finds the other files that one image's DWARF continues in, and remembers them for archives.
// It warns of those that it cannot find.
class DwarfCompanions {
 public:
  DwarfCompanions(ImageLocator& locator, const Image& image, std::string dwarf_path);

  // What dwz moved out of several files into one that they share.
  std::optional<ElfFile> shared_file(const ElfFile& file);
  std::unique_ptr<SplitUnit> split_unit(const Skeleton& skeleton,
                                        const std::string& build_directory);

  [[nodiscard]] const std::vector<ImagePart>& found() const { return found_; }
  // Once. Not if the shared file is missing: that has been named, and is the likely cause.
  void warn_of_damage(std::string_view what);

 private:
  void warn_of_missing(const std::string& path, std::string_view loss);

  ImageLocator& locator_;
  const Image& image_;
  std::string dwarf_path_;
  std::string package_name_;
  std::optional<SplitFile> package_;
  std::vector<ImagePart> found_;
  std::set<std::string> missing_;
  bool damage_explained_ = false;
};

}  // namespace oprof
