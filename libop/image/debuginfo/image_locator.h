#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "libop/image/debuginfo/debuginfod.h"
#include "libop/image/debuginfo/image_finder.h"

namespace oprof {

// Knows where an image's files may lie, and accepts none that it cannot tie to the image.
class ImageLocator {
 public:
  using Accept = std::function<bool(const ElfFile&)>;

  explicit ImageLocator(ImageSearch search) : search_(std::move(search)) {}

  std::optional<ElfFile> find_binary(const Image& image);
  // `binary` is asked for only once a candidate has been found.
  std::optional<ElfFile> find_debug_file(const Image& image,
                                         const std::function<const ElfFile*()>& binary);
  // A file that debug information refers to by its path: a dwz file, or a part of split DWARF.
  std::optional<ElfFile> find_companion(const Image& image, const std::string& named_by,
                                        const std::string& kept_name,
                                        const std::vector<std::string>& paths,
                                        const Accept& accept);
  // For a path at which those two found nothing: "is missing", "is damaged or of another build" ...
  [[nodiscard]] std::string why_unfit(const std::string& path) const;
  [[nodiscard]] bool is_kept_copy(const std::string& path) const;

  void warn(std::string_view text) const { search_.on_warning(text); }
  [[nodiscard]] std::optional<ElfFile> download(Download what, const std::string& build_id) const {
    return ElfFile::try_open(download_file(what, build_id, search_.on_warning).value_or(""));
  }

  // These two tell of an earlier find_binary().
  // What is wrong with the image's kept copy, if there is one that could not be used.
  [[nodiscard]] std::optional<Error> fault_of_copy(const Image& image) const;
  // The name under an archive's images/ for the file that was found. Only the very content that
  // ran goes under the content id.
  [[nodiscard]] std::string archived_name_of(const Image& image) const;

 private:
  using Index = std::multimap<std::string, std::string>;  // Paths by file name.

  std::optional<ElfFile> find_same_content(const Image& image);
  std::optional<ElfFile> find_same_build(const Image& image);
  std::optional<ElfFile> find_kernel_file(const Image& image);
  // For paths that the binary chose, or the file `named_by` that holds its DWARF. Root's report
  // must not read for the binary's owner what they could not.
  std::optional<ElfFile> first_named(const Image& image, const std::string& named_by,
                                     const std::vector<std::string>& paths, const Accept& accept);
  bool may_name(const Image& image, const std::string& named_by, const std::string& real);
  [[nodiscard]] std::vector<std::string> kept_copies(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> packed_copies(const std::string& name) const;
  // In the trees of --image-path, at any depth.
  std::vector<std::string> given_files_like(const std::string& path);
  std::vector<std::string> installed_modules_like(const std::string& name);

  ImageSearch search_;
  std::optional<Index> given_files_;
  std::optional<Index> installed_modules_;
  // By content id.
  std::map<std::string, Error> faults_of_copies_;
  std::set<std::string> found_by_build_id_;
  // By path and content id.
  std::map<std::pair<std::string, std::string>, std::optional<uid_t>> present_owners_;
  std::set<std::string> refused_;  // The paths that may_name() said no to.
};

// The name of the image's copy under images/, to which its other files add a suffix.
std::string kept_name_of(const Image& image);

}  // namespace oprof
