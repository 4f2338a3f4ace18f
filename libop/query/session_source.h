#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "libop/query/profile_source.h"
#include "libop/session/directory.h"

namespace oprof {

class Inputs;
class TraceReader;

// Told of each segment before it is read, and with `done == total` and no path at the end.
using SegmentWatcher =
    std::function<void(const std::string& path, std::size_t done, std::size_t total)>;

struct SourceOptions {
  DirectoryChoice directory;
  std::vector<std::string> image_paths;  // Trees to search for binaries and debug files.
  std::string root;                      // A prefix for binaries' paths.
  bool own_archive = false;  // We have just made the archive, so what it says of owners is true.
  SegmentWatcher on_segment;
};

// Answers a specification from sessions and archives. It asks no daemon for anything, and leaves
// notes and progress to its caller: see open_profiles().
//
//   SessionSource source(parse_specification(words), options);
//   const Profile profile = source.load({.stacks = true, .threads = source.separation().thread});
class SessionSource final : public ProfileSource {
 public:
  // Finds the profiles, and unpacks archives. Unpacked files, which a Profile's image_directories
  // may name, last as long as this object.
  SessionSource(Specification specification, SourceOptions options);
  SessionSource(SessionSource&&) noexcept;
  ~SessionSource() override;

  [[nodiscard]] const std::string& session_directory() const;
  [[nodiscard]] Separation separation() const override;
  [[nodiscard]] TimeRange stored_range() const override;
  using ProfileSource::load;
  [[nodiscard]] Profile load(const Detail& detail, TimeRange time) const override;

  // The ordered events, of which there may be none.
  [[nodiscard]] TraceReader open_trace() const;

  // Writes the selected samples under a new session's samples/, each profile under its own name
  // and at the detail that it was stored with. Gives what it could not read.
  std::vector<Damage> copy_to(const SessionPaths& session) const;

 private:
  // Says where its binaries are kept, and names more of it from debug files.
  void find_files(Profile& profile) const;

  SourceOptions options_;
  std::unique_ptr<Inputs> inputs_;
};

// One directory under samples/, for --list-sessions.
struct StoredProfile {
  std::string name;
  TimeRange range;
  std::uint64_t samples = 0;
  std::uint64_t bytes = 0;
  std::vector<std::string> events;
  std::vector<std::string> hosts;
  std::string command;
  std::vector<Damage> damage;  // The files that the figures leave out.
};

std::vector<StoredProfile> list_profiles(const std::string& session_directory);

}  // namespace oprof
