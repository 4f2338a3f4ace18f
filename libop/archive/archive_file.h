// An archive is a small root file system: a session at /var/lib/oprofile, and binaries and sources
// at their own paths. It is a directory, or that directory packed as one .tar.zst file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "libop/base/temporary_directory.h"
#include "libop/session/directory.h"

namespace oprof {

// Unless $OPROFILE_UNPACK_LIMIT gives another size.
inline constexpr std::uint64_t kUnpackLimit = std::uint64_t{16} << 30;

inline SessionPaths session_in_archive(const std::string& root) {
  return {root + kDefaultSessionDirectory};
}

// A packed archive is unpacked into a private directory, which lasts as long as this object.
class OpenArchive {
 public:
  explicit OpenArchive(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& root() const { return unpacked_ ? unpacked_->path() : path_; }
  [[nodiscard]] SessionPaths session() const { return session_in_archive(root()); }

 private:
  std::string path_;
  std::optional<TemporaryDirectory> unpacked_;
};

// Whether `path` is relative, and stays below where it starts.
bool stays_inside(std::string_view path);

}  // namespace oprof
