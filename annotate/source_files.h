#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/error.h"
#include "libop/base/readers.h"
#include "libop/image/debuginfo/image_finder.h"

namespace oprof {

struct SourceSearch {
  std::vector<std::string> archive_roots;  // Profile::archive_roots
  std::vector<std::string> search_dirs;
  std::vector<std::string> base_dirs;  // Prefixes to take off before looking in search_dirs.
  ImageSearch local;                   // Without kept copies. Its root is a prefix for sources too.
};

struct SourceFile {
  std::string found_at;  // Empty if it was not found, or may not be read.
  bool refused = false;  // It is there, but the binary's owner could not read it.
  std::string text;
  std::vector<std::size_t> line_starts;
  Readers readers = Readers::kAnyone;
  // Why its lines may not be those that were compiled, as in "is newer than the binary".
  std::string doubt;

  [[nodiscard]] bool found() const { return !found_at.empty(); }
  [[nodiscard]] std::size_t line_count() const { return line_starts.size(); }
  // Any bytes, without the line's end. Line 1 is first.
  [[nodiscard]] std::string_view line(std::size_t number) const;
  [[nodiscard]] std::string describe_doubt(std::string_view name) const {
    return std::string(name) + " " + doubt + ", so its lines may have moved";
  }
};

// Finds and reads the files that debug information names, each once for a binary.
class SourceFiles {
 public:
  explicit SourceFiles(SourceSearch search) : search_(std::move(search)), local_(search_.local) {}

  // The result lasts as long as this object, and the binary must too.
  const SourceFile& get(std::string_view path, Binary& binary);
  [[nodiscard]] static Error why_missing(std::string_view path, const SourceFile& file);

 private:
  // Where a file may be, in order of preference.
  enum class Origin { kArchive, kGivenTree, kOwnPath, kServer };
  struct Candidate {
    std::string path;
    Origin origin;
    std::string tree;  // The archive's root, or the directory that the user gave.
  };

  [[nodiscard]] std::vector<Candidate> candidates(const std::string& path,
                                                  const Image& image) const;
  bool owner_could_read(Binary& binary, const std::string& real);
  SourceFile read(const Candidate& candidate, Binary& binary);

  SourceSearch search_;
  ImageFinder local_;
  std::map<const Binary*, std::optional<uid_t>> owners_;
  std::map<const Binary*, std::map<std::string, SourceFile, std::less<>>> files_;
};

}  // namespace oprof
