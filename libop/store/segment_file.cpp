#include "libop/store/segment_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::array<std::string_view, 5> kStageWords = {"live", "kept", "fine", "coarse", "day"};
constexpr std::array<const char*, 3> kSegmentSuffixes = {"", "-wal", "-shm"};
constexpr std::string_view kSummaryExtension = ".sum";  // Release 0.1.0 reads every .db file.
constexpr std::string_view kDraftPrefix = ".draft-";

SegmentFile parse_segment_name(const std::string& directory, const std::string& name) {
  SegmentFile file{.path = directory + "/" + name, .id = name};
  const auto fields = split(std::string_view(name).substr(0, name.rfind('.')), '-');
  if (fields.size() != 4) return file;
  const auto seconds = [](std::string_view field) {
    return field.size() == 10 && field < "4" ? parse_unsigned(field, 10) : std::nullopt;
  };
  const auto begin = seconds(fields[0]);
  const auto end = seconds(fields[1]);
  const auto* stage = std::find(kStageWords.begin(), kStageWords.end(), fields[2]);
  const bool our_id = fields[3].size() == 2 * kSegmentIdBytes && parse_unsigned(fields[3], 16);
  if (!begin || !end || stage == kStageWords.end() || !our_id) return file;
  if ((stage == &kStageWords.back()) != name.ends_with(kSummaryExtension)) return file;
  file.stage = static_cast<Stage>(stage - kStageWords.begin());
  file.id = fields[3];
  file.started = static_cast<WallTime>(*begin) * kSecond;
  // The clock may be stepped back under a live segment, so its start bounds nothing.
  if (file.stage != Stage::kLive) {
    file.range = {file.started, static_cast<WallTime>(*end) * kSecond};
  }
  return file;
}

struct stat directory_status(const std::string& directory) {
  struct stat status {};
  if (::stat(directory.c_str(), &status) != 0) {
    const int errnum = errno;
    throw os_error("cannot use the directory " + directory, errnum);
  }
  return status;
}

}  // namespace

SegmentFile SegmentFile::named(const std::string& directory, TimeRange range, Stage stage,
                               std::string id) {
  const WallTime end = stage == Stage::kLive ? 0 : range.end / kSecond + 1;
  return parse_segment_name(directory,
                            fmt::format("{:010}-{:010}-{}-{}{}", range.begin / kSecond, end,
                                        kStageWords[static_cast<std::size_t>(stage)], id,
                                        stage == Stage::kSummary ? kSummaryExtension : ".db"));
}

bool SegmentFile::was_renamed() const { return id == base_name(path); }

std::uint64_t SegmentFile::bytes() const {
  std::uint64_t total = 0;
  for (const char* suffix : kSegmentSuffixes) {
    struct stat status {};
    if (::stat((path + suffix).c_str(), &status) == 0) total += status.st_size;
    if (stage != Stage::kLive) break;
  }
  return total;
}

void SegmentFile::remove() const {
  for (const char* suffix : kSegmentSuffixes) {
    const std::string part = path + suffix;
    if (::unlink(part.c_str()) != 0 && errno != ENOENT) throw os_error("cannot remove " + part);
  };
}

std::vector<SegmentFile> list_segments(const std::string& directory) {
  std::vector<SegmentFile> files;
  std::set<std::string> sealed;
  for (const std::string& name : list_directory(directory)) {
    if (!name.ends_with(".db") || name.starts_with('.')) continue;
    files.push_back(parse_segment_name(directory, name));
    if (files.back().stage != Stage::kLive) sealed.insert(files.back().id);
  }
  std::erase_if(files, [&](const SegmentFile& file) {
    return file.stage == Stage::kLive && sealed.contains(file.id);
  });
  std::stable_partition(files.begin(), files.end(),
                        [](const SegmentFile& file) { return file.stage != Stage::kLive; });
  return files;
}

std::vector<SegmentFile> list_summaries(const std::string& directory) {
  std::vector<SegmentFile> files;
  for (const std::string& name : list_directory(directory)) {
    if (name.ends_with(kSummaryExtension)) files.push_back(parse_segment_name(directory, name));
  }
  std::erase_if(files, [](const SegmentFile& file) { return file.was_renamed(); });
  return files;
}

bool is_segment_file(const std::string& path) {
  const std::string name(base_name(path));
  if (name.starts_with(kDraftPrefix)) return true;
  if (name.ends_with(kSummaryExtension)) return !parse_segment_name({}, name).was_renamed();
  return std::ranges::any_of(kSegmentSuffixes, [&](std::string_view suffix) {
    return name.ends_with(fmt::format(".db{}", suffix)) &&
           !parse_segment_name({}, name.substr(0, name.size() - suffix.size())).was_renamed();
  });
}

void remove_segment_litter(const std::string& directory) {
  const std::vector<SegmentFile> files = list_segments(directory);
  for (const std::string& name : list_directory(directory)) {
    const std::size_t extension = name.rfind(".db");
    if (extension == std::string::npos) continue;
    const SegmentFile file = parse_segment_name(directory, name.substr(0, extension + 3));
    if (file.stage == Stage::kLive && std::find(files.begin(), files.end(), file) == files.end()) {
      file.remove();
    }
  }
}

void make_profile_directory(const std::string& directory) {
  if (is_directory(directory)) return;
  // Only this one level comes back by itself: a deleted session must stay deleted.
  const struct stat above = directory_status(parent_directory(directory));
  make_directories(directory, 0700);
  // Without the right to give it that group, it keeps ours.
  std::ignore = ::chown(directory.c_str(), -1, above.st_gid);
  ::chmod(directory.c_str(), (above.st_mode & 02755) | 0700);
  sync_directory(parent_directory(directory));
}

void create_shared_file(const std::string& path) {
  const struct stat above = directory_status(parent_directory(path));
  ::unlink(path.c_str());
  const UniqueFd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd) {
    const int errnum = errno;
    throw os_error("cannot create " + path, errnum);
  }
  const bool same_group = ::fchown(fd.get(), -1, above.st_gid) == 0;
  const bool public_directory = (above.st_mode & S_IROTH) != 0;
  ::fchmod(fd.get(), 0600 | (above.st_mode & (same_group || public_directory ? 0044 : 0)));
}

DraftFile::DraftFile(const std::string& directory, const std::string& purpose)
    : path_(fmt::format("{}/{}{}", directory, kDraftPrefix, purpose)) {
  create_shared_file(path_);
}

DraftFile::~DraftFile() {
  for (const char* suffix : {"", "-wal", "-shm", "-journal"}) ::unlink((path_ + suffix).c_str());
}

void DraftFile::publish(const SegmentFile& file) const {
  const UniqueFd fd(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd || ::fsync(fd.get()) != 0 || ::rename(path_.c_str(), file.path.c_str()) != 0) {
    const int errnum = errno;
    throw os_error("cannot write " + file.path, errnum);
  }
  sync_directory(parent_directory(file.path));
}

}  // namespace oprof
