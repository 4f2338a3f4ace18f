#include "libop/upkeep/profiles.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <climits>
#include <cstdio>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr const char* kTrash = ".erased";
constexpr const char* kOriginFile = "/.origin";
constexpr std::string_view kSavedWord = "saved";

void rename_in_samples(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) == 0) return;
  const int errnum = errno;
  throw os_error("cannot move " + from, errnum);
}

// Each with a leading slash. A symbolic link leads to nothing of ours.
std::vector<std::string> own_profile_files(const std::string& profile) {
  std::vector<std::string> names;
  if (read_link(profile)) return names;
  for (const std::string& entry : list_directory(profile)) {
    std::string name = "/" + entry;
    if (name == kOriginFile || is_segment_file(profile + name)) names.push_back(std::move(name));
  }
  return names;
}

// False, with nothing done, if either directory holds a user's files.
bool rename_whole_profile(const SessionPaths& paths, const std::string& from,
                          const std::string& to) {
  const std::string source = paths.profile(from);
  const bool renamed = own_profile_files(source).size() == list_directory(source).size() &&
                       ::rename(source.c_str(), paths.profile(to).c_str()) == 0;
  if (renamed) sync_directory(paths.samples());
  return renamed;
}

void remove_own_profile_files(const std::string& profile) {
  for (const std::string& name : own_profile_files(profile)) remove_tree(profile + name);
  ::rmdir(profile.c_str());  // Only if that was all.
}

void append_to_origin(const std::string& profile, std::string_view word) {
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  const UniqueFd file(::open((profile + kOriginFile).c_str(), kFlags, 0640));
  const std::string line = fmt::format("{}\n", word);
  // Better none than one that lacks the word "saved".
  if (::write(file.get(), line.data(), line.size()) != std::ssize(line)) {
    ::unlink((profile + kOriginFile).c_str());
  }
}

}  // namespace

std::vector<SegmentFile> own_segments(const std::string& profile) {
  std::vector<SegmentFile> files = list_segments(profile);
  std::erase_if(files, [](const SegmentFile& file) { return !is_segment_file(file.path); });
  return files;
}

void check_save_name(const std::string& directory, const std::string& name) {
  if (name.empty() || name.size() > NAME_MAX || name.starts_with('.') ||
      name.find('/') != std::string::npos || printable(name) != name) {
    throw Error(fmt::format("\"{}\" cannot be the name of a session", name),
                "choose a name that has no slash and does not start with a dot");
  }
  if (name == "current" || name.starts_with("oprofiled.log") || name.starts_with("operf.log")) {
    throw Error(fmt::format("the name \"{}\" is reserved", name), "choose another name");
  }
  const std::string path = SessionPaths{directory}.profile(name);
  struct stat status {};
  if (::lstat(path.c_str(), &status) == 0) {
    throw Error(fmt::format("session {} already exists", path),
                "choose another name, or remove that directory");
  }
}

bool save_current_profile(const std::string& directory, const std::string& name) {
  const SessionPaths paths{directory};
  check_save_name(directory, name);
  if (list_segments(paths.current()).empty()) return false;
  rename_in_samples(paths.current(), paths.profile(name));
  mark_as_saved(paths, name);
  return true;
}

void mark_as_saved(const SessionPaths& paths, const std::string& name) {
  append_to_origin(paths.profile(name), kSavedWord);
  sync_directory(paths.samples());
}

void move_profile(const SessionPaths& paths, const std::string& from, const std::string& to) {
  const std::string source = paths.profile(from);
  const std::string target = paths.profile(to);
  if (!path_exists(source) || rename_whole_profile(paths, from, to)) return;
  make_directories(target, 0700);
  for (const std::string& name : own_profile_files(source)) {
    rename_in_samples(source + name, target + name);
  }
  sync_directory(target);
  ::rmdir(source.c_str());
}

void erase_profile(const SessionPaths& paths, const std::string& name) {
  empty_trash(paths);
  remove_own_profile_files(
      paths.profile(rename_whole_profile(paths, name, kTrash) ? kTrash : name));
}

void empty_trash(const SessionPaths& paths) { remove_own_profile_files(paths.profile(kTrash)); }

ProfileOrigin read_origin(const std::string& profile) {
  ProfileOrigin origin;
  const std::string text = try_read_file(profile + kOriginFile).value_or("");
  for (const std::string_view word : split_words(text)) origin.operf_runs.emplace_back(word);
  origin.saved = std::erase(origin.operf_runs, kSavedWord) > 0;
  return origin;
}

void add_operf_run(const std::string& profile, const std::string& recording_id) {
  append_to_origin(profile, recording_id);
}

}  // namespace oprof
