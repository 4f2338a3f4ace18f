// An archive is a small root file system: a session at /var/lib/oprofile, and binaries and sources
// at their own paths. It is a directory, or that directory packed as one tar file.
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

// Lists the archive's files, so that oparchive can tell them from a user's own.
inline std::string manifest_in(const std::string& root) {
  return session_in_archive(root).directory + "/manifest";
}
// Lists the sources that had been changed since the build when they were archived.
inline std::string edited_sources_in(const std::string& root) {
  return session_in_archive(root).directory + "/edited-sources";
}
// Whether a full path, taken below an archive's root, lies in its session.
inline bool is_session_place(const std::string& place) {
  return (place + "/").starts_with(session_in_archive("").directory + "/");
}

// Whether the file is a tar file that oparchive wrote.
bool is_packed_archive(const std::string& path);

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
