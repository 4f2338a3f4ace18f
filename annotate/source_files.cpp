#include "annotate/source_files.h"

#include <sys/stat.h>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/debuginfo/debuginfod.h"

namespace oprof {
namespace {

constexpr off_t kLargestSource = 256 << 20;

std::optional<SourceFile> read_source(const std::string& path, bool is_copy) {
  struct stat status {};
  // Debug information may name any file. Those of /proc, which may never end, have no size.
  if (::stat(path.c_str(), &status) != 0 || status.st_size == 0 ||
      status.st_size > kLargestSource) {
    return std::nullopt;
  }
  const std::optional<std::string> text = try_read_file(path);
  if (!text) return std::nullopt;
  SourceFile file{.found_at = path};
  if (!is_copy) file.modified = status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec;
  for (std::string_view line : split(*text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    file.lines.emplace_back(line);
  }
  if (text->ends_with('\n')) file.lines.pop_back();
  return file;
}

}  // namespace

std::vector<std::string> SourceFiles::candidates(const std::string& path,
                                                 const Image& image) const {
  std::vector<std::string> paths;
  const auto in_search_dirs = [&](std::string_view rest) {
    for (const std::string& directory : search_.search_dirs) {
      paths.push_back(directory + "/" + std::string(rest));
    }
  };
  for (std::string_view base : search_.base_dirs) {
    if (base.ends_with('/')) base.remove_suffix(1);
    if (path.starts_with(std::string(base) + "/")) in_search_dirs(path.substr(base.size() + 1));
  }
  in_search_dirs(path);
  if (!search_.root.empty()) paths.push_back(search_.root + "/" + path);
  paths.push_back(path);
  if (!path.starts_with('/')) paths.push_back(parent_directory(image.path) + "/" + path);
  // Then ever shorter ends of the path, so that a moved tree needs no --base-dirs.
  for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
    in_search_dirs(path.substr(slash + 1));
  }
  return paths;
}

const SourceFile& SourceFiles::get(std::string_view path, const Image& image) {
  if (const auto known = files_.find(path); known != files_.end()) return known->second;
  const std::string name(path);
  std::optional<SourceFile> file;
  for (const std::string& root : search_.archive_roots) {
    if (!file) file = read_source(std::string(root).append("/").append(name), true);
  }
  for (const std::string& candidate : candidates(name, image)) {
    if (!file) file = read_source(candidate, false);
  }
  if (!file) {
    if (const auto download = download_source(image.build_id, name)) {
      file = read_source(*download, true);
    }
  }
  return files_[name] = std::move(file).value_or(SourceFile());
}

Error SourceFiles::why_missing(std::string_view path) {
  return Error("the source file " + std::string(path) + " could not be read",
               "give the top of its source tree to opannotate with --search-dirs=DIR");
}

}  // namespace oprof
