#include "daemon/binaries/file_finder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "daemon/code/proc_files.h"
#include "libop/base/descriptors.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/content_id.h"
#include "libop/image/debug_files.h"

namespace oprof {
namespace {

constexpr std::string_view kDeletedSuffix = " (deleted)";
constexpr std::size_t kMostOtherRoots = 256;

std::uint32_t type_of_file_system(const std::string& path) {
  struct statfs system {};
  return statfs(path.c_str(), &system) == 0 ? static_cast<std::uint32_t>(system.f_type) : 0;
}

FoundFile open_any(const std::string& path) {
  FoundFile found;
  UniqueFd handle(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!handle && !is_out_of_descriptors(errno)) return {.fault = fault_of_errno(errno)};
  // Its times will tell whether it is still the same when a descriptor is free.
  if (!handle && stat(path.c_str(), &found.status) != 0)
    return {.fault = ImageFault::kNoDescriptors};
  if ((handle && fstat(handle.get(), &found.status) != 0) || !S_ISREG(found.status.st_mode))
    return {};
  if (handle) found.handle = std::make_shared<const UniqueFd>(std::move(handle));
  found.fault = ImageFault::kNone;
  found.owner = found.status.st_uid;
  return found;
}

FoundFile open_verified(const std::string& path, const FileSighting& file) {
  constexpr std::uint32_t kBcachefsMagic = 0xca451a4e;
  // An overlay may put its layer's number in the top bits.
  constexpr std::uint64_t kInodeBits = (std::uint64_t{1} << 48) - 1;
  FoundFile found = open_any(path);
  if (!found) return found;
  if (found.status.st_dev == file.device) {
    return found.status.st_ino == file.inode ? found : FoundFile{};
  }
  if (((found.status.st_ino ^ file.inode) & kInodeBits) != 0) return {};
  // stat gives these a device of the layer or the subvolume, and mmap records give another.
  const std::uint32_t type =
      type_of_file_system(found.handle ? handle_path(found.handle->get()) : path);
  if (type == OVERLAYFS_SUPER_MAGIC) return found;
  found.in_subvolume = type == BTRFS_SUPER_MAGIC || type == kBcachefsMagic;
  const bool is_same = found.in_subvolume &&
                       (!found.handle || may_have_generation(found.handle->get(), file.generation));
  return is_same ? found : FoundFile{};
}

// For a root that may not be the process's. Containers of one image have the same inodes, also in
// files that they have overwritten. Where the record names an overlay, which has an anonymous
// device and no generations, its directories' device tells it from the others.
FoundFile open_in_any_root(const std::string& root, const FileSighting& file) {
  FoundFile found = open_verified(root + file.path, file);
  if (!found || found.status.st_dev == file.device || found.in_subvolume ||
      major(file.device) != 0 || file.generation != 0) {
    return found;
  }
  struct stat directory {};
  stat((root + parent_directory(file.path)).c_str(), &directory);
  return directory.st_dev == file.device ? found : FoundFile{};
}

// Equal for processes to which a path means the same. Empty for one that we cannot see.
std::string view_of_files(const std::string& directory) {
  const std::optional<std::string> mounts = read_link(directory + "/ns/mnt");
  const std::optional<std::string> root = read_link(directory + "/root");
  return mounts && root ? *mounts + *root : "";
}

// Without the right to follow map_files, a deleted file or a memfd may still be open.
FoundFile find_among_descriptors(const std::string& directory, const FileSighting& file) {
  constexpr int kDescriptorsTried = 64;
  std::error_code error;
  std::filesystem::directory_iterator entry(directory + "/fd", error);
  for (int tried = 0; tried < kDescriptorsTried && entry != end(entry);
       ++tried, entry.increment(error)) {
    if (!read_link(entry->path()).value_or("").starts_with(file.path)) continue;
    if (FoundFile found = open_verified(entry->path(), file); found.handle) return found;
  }
  return {};
}

}  // namespace

FileSighting FileSighting::of(const MapRecord& record) {
  std::string_view path = record.path;
  const bool deleted = path.ends_with(kDeletedSuffix);
  if (deleted) path.remove_suffix(kDeletedSuffix.size());
  return {.path = std::string(path),
          .deleted = deleted,
          .device = makedev(record.device_major, record.device_minor),
          .inode = record.inode,
          .generation = record.generation,
          .build_id = std::string(record.build_id),
          .pid = record.pid,
          .start = record.start,
          .end = record.start + record.length};
}

ImageFault fault_of_errno(int errnum) {
  if (is_out_of_descriptors(errnum)) return ImageFault::kNoDescriptors;
  return errnum == EACCES ? ImageFault::kForbidden : ImageFault::kGone;
}

WallTime wall_time_of(const timespec& time) {
  constexpr std::int64_t kLatest = 9'000'000'000;  // Users set these, and nanoseconds overflow.
  return std::clamp<std::int64_t>(time.tv_sec, -kLatest, kLatest) * kSecond + time.tv_nsec;
}

// Each tick advances that clock by whole ticks, so it may be nearly one behind even then.
Nanoseconds file_time_lag() { return 2 * kernel_tick() + kMillisecond; }

FileState state_since_mapped(const FoundFile& file, WallTime mapped, WallTime now) {
  // A time in the future is another clock's, and no sign of a change since.
  const auto after = [&](const timespec& time, WallTime moment) {
    return wall_time_of(time) > moment && wall_time_of(time) <= now;
  };
  const timespec& changed = file.status.st_ctim;
  // Deleting or renaming it also counts as a change, but leaves the content.
  if (file.from_process) {
    return after(file.status.st_mtim, mapped) ? FileState::kChanged : FileState::kSame;
  }
  if (after(changed, mapped)) return FileState::kChanged;
  const Nanoseconds lag = changed.tv_nsec == 0 ? 2 * kSecond : file_time_lag();
  return after(changed, mapped - lag) ? FileState::kUnclear : FileState::kSame;
}

FoundFile FileFinder::find(const FileSighting& file, bool ask_process) {
  FoundFile by_path = open_in_any_root("", file);
  if ((by_path && !ask_process && !by_path.in_subvolume) || by_path.lacks_descriptor()) {
    return by_path;
  }
  FoundFile found = find_through_process(file);
  if (by_path.in_subvolume) ambiguous_.note(file, by_path.status);
  if (found.in_subvolume) ambiguous_.note(file, found.status);
  if (!found.handle && ask_process && is_ambiguous(file)) return {};
  if (by_path.handle) {
    found.in_container &= found.status.st_dev != by_path.status.st_dev;
    return found.handle ? found : by_path;
  }
  if (!found.handle && !file.deleted) found = find_in_other_roots(file);
  return found.handle ? found : by_path;
}

FoundFile FileFinder::find_through_process(const FileSighting& file) {
  const std::optional<std::string> directory = live_thread_directory(file.pid);
  if (!directory) return {};
  FoundFile found =
      open_verified(fmt::format("{}/map_files/{:x}-{:x}", *directory, file.start, file.end), file);
  if (!found.handle) found = open_verified(*directory + "/exe", file);
  if (!found.handle) found = find_among_descriptors(*directory, file);
  found.from_process = found.handle != nullptr;
  if (!found.handle) found = open_verified(*directory + "/root" + file.path, file);

  // As a service, we have a mount namespace of our own.
  static const std::string our_view = view_of_files("/proc/self");
  static const std::string host_view = view_of_files("/proc/1");
  const std::string view = view_of_files(*directory);
  found.in_container = view != our_view && view != host_view;
  if (found.in_container) remember_root(*directory);
  return found;
}

void FileFinder::remember_root(const std::string& directory) {
  const std::lock_guard lock(mutex_);
  if (other_roots_.size() < kMostOtherRoots &&
      std::ranges::find(other_roots_, directory) == other_roots_.end()) {
    other_roots_.push_back(directory);
  }
}

// The process has gone, but others in its container may not have.
FoundFile FileFinder::find_in_other_roots(const FileSighting& file) {
  std::unique_lock lock(mutex_);
  if (monotonic_now() - roots_listed_ > kSecond) {
    roots_listed_ = monotonic_now();
    lock.unlock();
    std::set<std::string> views = {"", view_of_files("/proc/self")};
    std::vector<std::string> roots;
    for (const std::string& name : list_directory("/proc")) {
      if (roots.size() < kMostOtherRoots && parse_unsigned(name, 10) &&
          views.insert(view_of_files("/proc/" + name)).second) {
        roots.push_back("/proc/" + name);
      }
    }
    lock.lock();
    other_roots_ = std::move(roots);
  }
  const std::vector<std::string> roots = other_roots_;
  lock.unlock();
  for (const std::string& directory : roots) {
    FoundFile found = open_in_any_root(directory + "/root", file);
    found.in_container = true;
    if (found.handle) return found;
  }
  return {};
}

FoundFile FileFinder::find_offline(const FileSighting& file) {
  if (!is_hex_id(file.build_id)) return open_verified(file.path, file);
  // perf record links each sampled binary into its cache, where it outlives a rebuild.
  if (const char* home = secure_getenv("HOME")) {
    const std::string cached = fmt::format("{}/.debug/{}", home, build_id_path(file.build_id));
    FoundFile found = open_any(cached + (file.path == "[vdso]" ? "/vdso" : "/elf"));
    found.owner = kUnknownOwner;  // It may be a copy, which belongs to whoever recorded.
    if (found.handle) return found;
  }
  return open_any(file.path);
}

}  // namespace oprof
