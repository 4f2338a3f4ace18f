#include "control/operf/run_directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/readers.h"
#include "libop/session/claim.h"
#include "libop/store/retention.h"
#include "libop/store/segment_reader.h"
#include "libop/upkeep/access.h"
#include "libop/upkeep/profiles.h"

namespace oprof {
namespace {

constexpr const char* kPrevious = "previous";
constexpr const char* kDisplaced = ".displaced";  // What was `previous`, while a run lasts.

// Unlike the daemon, `sudo operf` must work in a user's own project. But in a shared place such
// as /tmp, a stranger may have laid the directory out as a trap.
void refuse_strangers_directory(const SessionPaths& paths) {
  const auto caller = sudo_caller();
  struct stat above {};
  ::stat(parent_directory(paths.directory).c_str(), &above);
  for (const std::string& path :
       {paths.directory, paths.samples(), paths.images(), paths.current()}) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0) continue;
    const uid_t owner = status.st_uid;
    if (owner == 0 || owner == ::geteuid()) continue;
    const bool is_host = owner == above.st_uid || (caller && caller->uid == owner);
    if (is_host && !S_ISLNK(status.st_mode)) continue;
    throw Error(fmt::format("{} belongs to another user (uid {})", path, owner),
                "remove it, or choose another --session-dir");
  }
}

SessionLock lock_run_directory(const SessionPaths& paths) {
  refuse_strangers_directory(paths);
  for (const std::string& path :
       {paths.directory, paths.samples(), paths.images(), paths.current()}) {
    if (!is_directory(path) || ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0) continue;
    const int errnum = errno;
    throw os_error("cannot write to " + path, errnum,
                   "choose another --session-dir; if `sudo operf` made this one, use sudo again "
                   "or remove it");
  }
  try {
    make_directories(paths.directory, 0755);
  } catch (const Error& error) {
    throw Error(error.what(), "choose a place that you may write to with --session-dir");
  }
  claim_session_directory(paths.directory);
  return SessionLock::take(paths.directory);
}

struct ProfileContents {
  bool samples = false;
  bool unreadable = false;
  bool from_daemon = false;
  bool only_operf_runs = true;  // And not saved.

  [[nodiscard]] bool empty() const { return !samples && !unreadable; }
};

ProfileContents contents_of(const std::string& profile) {
  const ProfileOrigin origin = read_origin(profile);
  ProfileContents contents{.only_operf_runs = !origin.saved};
  for (const SegmentFile& file : own_segments(profile)) {
    try {
      const SegmentReader segment(file);
      contents.from_daemon |= segment.recording().expires;
      contents.only_operf_runs &= std::ranges::count(origin.operf_runs, segment.recording().id) > 0;
      // A slice's outline counts only what is sampled.
      const auto is_measured = [](const Event& event) { return !event.measure.sampled; };
      contents.samples |= segment.header().extent.trace_blocks != 0 ||
                          std::ranges::any_of(segment.events(), is_measured) ||
                          std::ranges::any_of(segment.slices(), &SliceEntry::samples);
    } catch (const Error&) {
      // A full disk leaves a file with nothing in it. Any other is not for us to judge.
      if (file.stage == Stage::kLive && file.bytes() == 0) continue;
      contents.unreadable = true;
      contents.only_operf_runs = false;
    }
  }
  return contents;
}

std::string dated_profile_name(const SessionPaths& paths) {
  std::string date = format_time(wall_now());
  date.erase(date.rfind('.'));
  std::erase_if(date, [](char c) { return c == '-' || c == ':'; });
  std::string name = "kept-" + date;
  for (int n = 2; path_exists(paths.profile(name)); ++n) name = fmt::format("kept-{}-{}", date, n);
  return name;
}

// The name `previous` is a user's if they saved a profile under it, or put something else there.
bool is_users_profile(const std::string& path) {
  return read_link(path) || (path_exists(path) && !is_directory(path)) || read_origin(path).saved ||
         contents_of(path).from_daemon;
}

}  // namespace

RunDirectory::RunDirectory(const std::string& directory, bool append, std::optional<gid_t> readers)
    : paths_{directory}, lock_(lock_run_directory(paths_)), append_(append) {
  make_directories(paths_.samples(), 0755);
  if (path_exists(paths_.profile(kDisplaced))) {  // The last run was killed.
    if (contents_of(paths_.current()).empty()) {
      erase_profile(paths_, "current");
      move_profile(paths_, kPrevious, "current");
    }
    settle_displaced_profile();
  }
  if (append) refuse_newer_segments(paths_.current());
  make_restricted_directory(paths_.images(), readers);
  if (!append) rotate();
  try {
    make_restricted_directory(paths_.current(), readers);
  } catch (const Error&) {
    take_back();
    throw;
  }
}

std::string RunDirectory::add_recording() const {
  std::string id = random_hex(12);
  add_operf_run(paths_.current(), id);
  return id;
}

RunDirectory::~RunDirectory() {
  if (!kept_) take_back();
}

bool RunDirectory::has_samples() const { return contents_of(paths_.current()).samples; }

void RunDirectory::rotate() {
  const ProfileContents current = contents_of(paths_.current());
  displaces_ = !current.empty() || !own_segments(paths_.profile(kPrevious)).empty();
  if (current.empty()) return erase_profile(paths_, "current");
  const bool set_aside = current.from_daemon || is_users_profile(paths_.profile(kPrevious));
  last_run_ = set_aside ? dated_profile_name(paths_) : kPrevious;
  if (!set_aside) move_profile(paths_, kPrevious, kDisplaced);
  try {
    move_profile(paths_, "current", last_run_);
  } catch (const Error&) {
    settle_displaced_profile();
    throw;
  }
}

void RunDirectory::settle_displaced_profile() const {
  if (own_segments(paths_.profile(kPrevious)).empty()) {
    return move_profile(paths_, kDisplaced, kPrevious);
  }
  const ProfileContents displaced = contents_of(paths_.profile(kDisplaced));
  if (displaced.only_operf_runs || displaced.empty()) return erase_profile(paths_, kDisplaced);
  const std::string name = dated_profile_name(paths_);
  move_profile(paths_, kDisplaced, name);
  note("note: session:previous may hold more than operf's own runs, and is kept as session:" +
       name);
}

void RunDirectory::take_back() const noexcept {
  if (append_) return;
  try {
    erase_profile(paths_, "current");
    if (!last_run_.empty()) move_profile(paths_, last_run_, "current");
    if (last_run_ == kPrevious) settle_displaced_profile();
    remove_unused_images(paths_.directory, wall_now());
  } catch (const Error& error) {
    warn(error.describe());
  }
}

void RunDirectory::keep() {
  kept_ = true;
  if (last_run_.empty()) return;
  if (last_run_ != kPrevious) {
    return note(fmt::format("note: the profile before this one is kept as session:{}, since {}",
                            last_run_,
                            contents_of(paths_.profile(last_run_)).from_daemon
                                ? "a daemon recorded it"
                                : "operf did not make " + paths_.profile(kPrevious)));
  }
  try {
    settle_displaced_profile();
    remove_unused_images(paths_.directory, wall_now());
  } catch (const Error& error) {
    warn("old data was not removed: " + error.describe());
  }
}

}  // namespace oprof
