#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/error.h"
#include "libop/model/catalog.h"

namespace oprof {

struct SourceSearch {
  std::vector<std::string> archive_roots;  // Profile::archive_roots
  std::vector<std::string> search_dirs;
  std::vector<std::string> base_dirs;  // Prefixes to take off before looking in search_dirs.
  std::string root;
};

struct SourceFile {
  std::string found_at;            // Empty if it was not found.
  std::vector<std::string> lines;  // Any bytes, without line ends. Line 1 is first.
  WallTime modified = 0;           // 0 for a copy, whose time says nothing.

  [[nodiscard]] bool found() const { return !found_at.empty(); }
  // It has been edited since that binary was built, so its lines may have moved.
  [[nodiscard]] bool is_newer_than(const Image& image) const {
    return image.modified != 0 && modified > image.modified;
  }
  [[nodiscard]] std::string_view line(std::uint32_t number) const {
    return number - 1 < lines.size() ? lines[number - 1] : std::string_view();
  }
};

// Finds and reads the files that debug information names, each once.
class SourceFiles {
 public:
  explicit SourceFiles(SourceSearch search) : search_(std::move(search)) {}

  // The result lasts as long as this object.
  const SourceFile& get(std::string_view path, const Image& image);
  [[nodiscard]] static Error why_missing(std::string_view path);

 private:
  [[nodiscard]] std::vector<std::string> candidates(const std::string& path,
                                                    const Image& image) const;

  SourceSearch search_;
  std::map<std::string, SourceFile, std::less<>> files_;
};

}  // namespace oprof
