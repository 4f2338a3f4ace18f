// Where a specification's samples lie: profiles of a session directory, or of archives.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "libop/archive/archive_file.h"
#include "libop/query/session_source.h"
#include "libop/store/segment_list.h"

namespace oprof {

class Inputs {
 public:
  // Throws if a named session or archive is not there, or may not be read.
  Inputs(const Specification& specification, const SourceOptions& options);

  [[nodiscard]] const std::string& session_directory() const { return session_directory_; }
  [[nodiscard]] const std::vector<std::string>& profiles() const { return profiles_; }
  [[nodiscard]] const std::vector<std::string>& image_directories() const { return images_; }
  [[nodiscard]] std::vector<std::string> archive_roots() const;

  // Whether to believe who these say owned a binary, which decides what may be read for it. Anyone
  // can write an archive, or a session of their own.
  [[nodiscard]] bool is_trusted(const std::vector<ListedSegment>& segments) const;
  // Who may read all of these.
  [[nodiscard]] Readers readers(const std::vector<ListedSegment>& segments) const;

  [[nodiscard]] Segments open(TimeRange time) const;
  // The files whose names allow that time, unread.
  [[nodiscard]] std::vector<SegmentFile> files(TimeRange time) const;

 private:
  void add_archive(const std::string& path, const Specification& specification);
  void add_session(const Specification& specification, const SourceOptions& options);
  void add_named(const SessionPaths& session, const std::string& name);
  void add_profile(const std::string& directory);

  std::string session_directory_;
  std::vector<std::string> profiles_;
  std::vector<std::string> images_;
  std::list<OpenArchive> archives_;
  bool own_archive_;
};

// Whether the value of session: is a directory, and not the name of a saved profile.
bool is_session_path(const std::string& name);

// The names under DIR/samples. Throws, saying how to get access, if they may not be read.
std::vector<std::string> profile_names(const SessionPaths& session);

// Throws if the profile's directory holds OProfile's own sample files.
void refuse_legacy_samples(const std::string& profile_directory);

}  // namespace oprof
