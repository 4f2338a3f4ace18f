// On a C build with stacks, this saves 10% of the recorder's CPU time (8 to 19% in six paired
// runs).
#include "daemon/binaries/held_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <optional>

#include "daemon/binaries/file_image.h"
#include "daemon/code/proc_files.h"

namespace oprof {
namespace {

constexpr Nanoseconds kHeldLinger = 15 * kSecond;
// A file that was deleted keeps its blocks, and its file system writable, for as long as it is
// held.
constexpr Nanoseconds kReviewInterval = 2 * kSecond;

std::uint64_t held_file_key(std::string_view path, std::uint64_t inode) {
  return std::hash<std::string_view>{}(path) ^ inode;
}

// These have an open file's times in memory. Others may ask a server.
bool tells_times_at_once(int handle) {
  constexpr std::array<std::uint32_t, 8> kTypes = {
      EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,    F2FS_SUPER_MAGIC,
      TMPFS_MAGIC,      SQUASHFS_MAGIC,  EROFS_SUPER_MAGIC_V1, OVERLAYFS_SUPER_MAGIC};
  struct statfs system {};
  return fstatfs(handle, &system) == 0 &&
         std::ranges::find(kTypes, static_cast<std::uint32_t>(system.f_type)) != kTypes.end();
}

std::optional<std::uint64_t> mount_id(int directory, const char* path) {
  struct statx status {};
  const bool known = statx(directory, path, AT_EMPTY_PATH, STATX_MNT_ID, &status) == 0 &&
                     (status.stx_mask & STATX_MNT_ID) != 0;
  return known ? std::optional(status.stx_mnt_id) : std::nullopt;
}

// Any other is kept busy by a handle, and someone may want to unmount it.
bool is_on_system_mount(int handle) {
  static const std::optional<std::uint64_t> system = mount_id(AT_FDCWD, "/usr");
  return system && mount_id(handle, "") == system;
}

}  // namespace

void HeldFiles::add(const FileSighting& file, const FoundFile& found,
                    const std::shared_ptr<MappedCode>& code, Nanoseconds since) {
  if (!offline_ && (!found.handle || file.deleted || !tells_times_at_once(found.handle->get()))) {
    return;
  }
  const bool lingers = !offline_ && is_on_system_mount(found.handle->get());
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[held_file_key(file.path, file.inode)];
  if (entry.code.expired()) {
    entry = {.file = file,
             .code = code,
             .since = since,
             .in_subvolume = found.in_subvolume,
             .lingering = lingers ? code : nullptr,
             .last_mapped = monotonic_now()};
  }
}

void HeldFiles::remove(const FileSighting& file) {
  const std::lock_guard lock(mutex_);
  entries_.erase(held_file_key(file.path, file.inode));
}

std::shared_ptr<MappedCode> HeldFiles::find(const MapRecord& record) {
  const std::lock_guard lock(mutex_);
  const auto known = entries_.find(held_file_key(record.path, record.inode));
  if (known == entries_.end()) return nullptr;
  Entry& entry = known->second;
  std::shared_ptr<MappedCode> code = entry.code.lock();
  if (!code || entry.file.path != record.path || entry.file.inode != record.inode ||
      entry.file.device != makedev(record.device_major, record.device_minor) ||
      entry.file.build_id != record.build_id) {
    return nullptr;
  }
  if (offline_) return code;
  if (record.time < entry.since) return nullptr;
  // While it lives, it can be asked whether its file is another snapshot's.
  if (entry.in_subvolume &&
      (entry.file.generation != record.generation || !has_ended(record.pid))) {
    return nullptr;
  }
  if (entry.checked_in_pass == pass_) return code;
  entry.checked_in_pass = pass_;
  entry.last_mapped = monotonic_now();
  if (code->findings()->image->is_held_and_untouched()) return code;
  entries_.erase(known);
  return nullptr;
}

void HeldFiles::end_pass() {
  ++pass_;
  const Nanoseconds now = monotonic_now();
  const std::lock_guard lock(mutex_);
  if (now - reviewed_at_ < kReviewInterval) return;
  reviewed_at_ = now;
  for (auto& [key, entry] : entries_) {
    if (entry.lingering.use_count() > 1) entry.last_mapped = now;
    if (entry.lingering.use_count() != 1) continue;
    if (now - entry.last_mapped > kHeldLinger ||
        !entry.lingering->findings()->image->is_held_and_untouched()) {
      entry.lingering = nullptr;
    }
  }
}

void HeldFiles::forget_unmapped() {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.code.expired(); });
}

}  // namespace oprof
