#include "daemon/binaries/file_images.h"

#include <elf.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "daemon/code/proc_files.h"
#include "libop/base/descriptors.h"
#include "libop/base/files.h"
#include "libop/base/process_stat.h"

namespace oprof {
namespace {

constexpr Nanoseconds kHandleLinger = 500 * kMillisecond;
constexpr Nanoseconds kFrameLinger = 5 * kSecond;
constexpr Nanoseconds kParsedLinger = 30 * kMinute;
constexpr std::size_t kMostUnusedBytes = 24 << 20;
constexpr std::size_t kMostHandles = 1024;
// For each process. One that maps a new file for every call does so faster than we can seek them.
constexpr std::uint32_t kMostFilesSoughtEarly = 512;
constexpr std::size_t kProbeSize = 512;
constexpr std::uint64_t kProcessKey = std::uint64_t{1} << 63;  // Apart from device numbers.

template <typename... Numbers>
void make_file_key(std::string& key, std::string_view path, Numbers... numbers) {
  const std::array<std::uint64_t, sizeof...(numbers)> words = {
      static_cast<std::uint64_t>(numbers)...};
  key = text_of(std::as_bytes(std::span(words)));
  key += path;
}

bool is_long_installed(const FileSighting& file, const FoundFile& found) {
  return is_installed_path(file.path) && wall_now() - wall_time_of(found.status.st_ctim) > kMinute;
}

// Package managers rename over a file, which our handle survives. A developer's own may be
// overwritten in place before its first sample gets here, so that is read at once.
bool may_be_overwritten_soon(const FileSighting& file, const FoundFile& found) {
  constexpr off_t kLargestEager = 64 << 20;
  return found.status.st_size <= kLargestEager && !is_long_installed(file, found);
}

// Two versions written within one tick of the file system's clock would have the same times.
void await_file_clock(const FoundFile& found) {
  const Nanoseconds left = wall_time_of(found.status.st_ctim) + file_time_lag() - wall_now();
  if (left > 0 && left <= file_time_lag()) usleep(left / kMicrosecond);
}

// Images of file systems are often built with fixed times, in whole seconds. One that is mounted in
// another's place repeats its device and inodes too, but not the headers, which hold the build id.
std::size_t hash_of_headers(const FoundFile& found) {
  constexpr std::size_t kHeadersSize = 4096;
  if (!found.handle || found.status.st_ctim.tv_nsec != 0) return 0;
  return std::hash<std::string>{}(
      read_at(reopen_handle(found.handle->get()).get(), 0, kHeadersSize));
}

FileState state_since(const FoundFile& found, Nanoseconds mapped) {
  const WallTime now = wall_now();
  return state_since_mapped(found, mapped + (now - monotonic_now()), now);
}

std::string own_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives its address as a number.
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  return {reinterpret_cast<const char*>(header),
          header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize};
}

FoundFile file_in_memory(const std::string& bytes) {
  UniqueFd memfd(memfd_create("vdso", MFD_CLOEXEC));
  FoundFile found;
  if (!memfd) return {.fault = fault_of_errno(errno)};
  if (bytes.empty()) return found;
  write_all(memfd.get(), bytes, "a copy of the vdso");
  fstat(memfd.get(), &found.status);
  found.handle = std::make_shared<const UniqueFd>(std::move(memfd));
  found.fault = ImageFault::kNone;
  return found;
}

bool is_foreign_vdso(std::uint64_t address) { return sizeof(void*) == 8 && address >> 32 == 0; }

}  // namespace

FileImages::FileImages(ImageWorkers& workers)
    : tools_{workers, {}, {workers.settings().keep_directory, workers.settings().keep_limit}},
      unread_(std::make_shared<FileImage>(tools_, ImageKind::kFile,
                                          FileSighting{.path = "[not read in time]"},
                                          FoundFile{.fault = ImageFault::kTimedOut})),
      held_files_(workers.settings().offline),
      most_handles_(kMostHandles) {}

std::shared_ptr<MappedCode> FileImages::notice_file(const MapRecord& record) {
  if (std::shared_ptr<MappedCode> known = held_files_.find(record)) return known;
  auto code = std::make_shared<MappedCode>();
  code->may_be_program = true;
  code->may_be_generated = record.path.ends_with(" (deleted)");
  std::string key;
  make_file_key(key, record.path, record.device_major, record.device_minor, record.inode,
                record.generation);
  key += record.build_id;
  Batch::Use use{nullptr, record.time, record.pid, record.start, record.start + record.length};
  const std::lock_guard lock(mutex_);
  if (!batches_.contains(key)) {
    std::uint32_t& sought = examined_of(record.pid).files;
    if (sought == kMostFilesSoughtEarly) {
      code->start_settling = [this, file = FileSighting::of(record), use,
                              self = std::weak_ptr(code)]() mutable {
        use.code = self.lock();
        post(std::make_shared<Batch>(Batch{std::move(file), {std::move(use)}}));
      };
      return code;
    }
    ++sought;
  }
  std::shared_ptr<Batch>& batch = batches_[key];
  if (!batch) batch = std::make_shared<Batch>(Batch{FileSighting::of(record), {}});
  use.code = code;
  batch->uses.push_back(std::move(use));
  return code;
}

FileImages::Examined& FileImages::examined_of(std::uint32_t pid) {
  Examined& entry = examined_[pid % examined_.size()];
  if (entry.pid != pid) entry = {.pid = pid};
  return entry;
}

void FileImages::start_copies(Nanoseconds due_by) {
  for (CopyBacklog::Entry& entry : tools_.unkept.take_due(due_by)) {
    const dev_t device = entry.image->device();
    auto run = [job = std::move(entry)]() mutable {
      job.image->keep_copy(std::move(job.addresses));
    };
    tools_.workers.copier.post({device, std::move(run), [] {}});
  }
}

void FileImages::dispatch() {
  start_copies(monotonic_now());
  held_files_.end_pass();
  std::vector<std::shared_ptr<Batch>> due;
  std::unique_lock lock(mutex_);
  for (auto& [key, batch] : batches_) due.push_back(std::move(batch));
  if (!due.empty()) batches_.clear();
  release_handles(monotonic_now());
  lock.unlock();
  for (const std::shared_ptr<Batch>& batch : due) post(batch);
}

void FileImages::post(const std::shared_ptr<const Batch>& batch) {
  const auto give_up = [this, batch] {
    const auto image = image_for(batch->file, {.fault = ImageFault::kTimedOut});
    for (const Batch::Use& use : batch->uses) use.code->settle({image});
  };
  tools_.workers.finder.post(
      {batch->file.device, [this, batch] { settle_batch(*batch); }, give_up});
}

void FileImages::settle_batch(const Batch& batch) {
  constexpr int kProcessesAsked = 8;
  const bool offline = tools_.workers.settings().offline;
  FileSighting file = batch.file;
  FoundFile found;
  std::shared_ptr<FileImage> image;
  int asked = 0;
  // The latest are the likeliest to be alive.
  for (auto use = batch.uses.rbegin(); use != batch.uses.rend(); ++use) {
    std::tie(file.pid, file.start, file.end) = std::tie(use->pid, use->start, use->end);
    if (!found && asked++ < kProcessesAsked) {
      found = offline ? FileFinder::find_offline(file) : tools_.finder.find(file);
      // One process does not vouch for another, which may have run an older version.
      found.from_process = false;
      image = image_for(file, found);
    }
    const bool just_mapped = found && !offline && use->time != 0;
    const bool doubtful = just_mapped && state_since(found, use->time) != FileState::kSame;
    if (doubtful) await_file_clock(found);
    const bool may_be_another = found.in_subvolume && !offline &&
                                (!has_ended(file.pid) || tools_.finder.is_ambiguous(file));
    const std::shared_ptr<FileImage> own =
        doubtful || may_be_another ? ask_process(file, use->time) : image;
    use->code->settle({own});
    if (just_mapped && may_be_overwritten_soon(file, found)) own->latest().load_early();
    if (use == batch.uses.rbegin() && (offline || (just_mapped && !doubtful))) {
      held_files_.add(file, found, use->code, use->time);
    }
  }
  if (found.in_subvolume && tools_.finder.is_ambiguous(file)) held_files_.remove(file);
}

// For a file that changed around or after the time when it was mapped, or lies in a subvolume.
std::shared_ptr<FileImage> FileImages::ask_process(const FileSighting& file, Nanoseconds mapped) {
  const FoundFile found = tools_.finder.find(file, /*ask_process=*/true);
  if (found.fault == ImageFault::kNoDescriptors) return image_for(file, found);
  const FileState state = mapped != 0 ? state_since(found, mapped) : FileState::kSame;
  // A running program cannot be written to, so while it lives the change came first.
  const bool same = state == FileState::kSame ||
                    (state == FileState::kUnclear && live_thread_directory(file.pid));
  return image_for(file, same ? found : FoundFile{});
}

std::shared_ptr<FileImage> FileImages::image_for(const FileSighting& file, const FoundFile& found) {
  const struct stat& status = found.status;
  // Snapshots that have left a file alone share its image.
  const dev_t device = found.in_subvolume ? file.device : status.st_dev;
  std::string key;
  make_file_key(key, file.path + file.build_id, found.fault, device, status.st_ino, status.st_size,
                wall_time_of(status.st_mtim), wall_time_of(status.st_ctim), hash_of_headers(found));
  std::shared_ptr<const UniqueFd> earlier_handle;  // Closed once the lock is let go.
  const std::lock_guard lock(mutex_);
  auto known = known_.find(key);
  if (known == known_.end()) {
    auto image = std::make_shared<FileImage>(tools_, ImageKind::kFile, file, found);
    known = known_.emplace(key, Known{std::move(image)}).first;
  }
  Known& entry = known->second;
  entry.last_used = monotonic_now();
  if (found.handle && !entry.held) {
    entry.held = handles_ < kMostHandles && can_spare_descriptor(found.handle->get());
    handles_ += entry.held ? 1 : 0;
    if (!entry.held) most_handles_ = handles_;
    earlier_handle = entry.image->exchange_handle(entry.held ? found.handle : nullptr);
  }
  return entry.image;
}

// A handle keeps its mount busy, so it goes soon after the last mapping does.
void FileImages::release_handles(Nanoseconds now) {
  if (now - last_release_ < kHandleLinger) return;
  last_release_ = now;
  // With many held, those that were read already and then the rest make way for new programs.
  const std::size_t crowded = std::exchange(most_handles_, kMostHandles) * 3 / 4;
  std::vector<std::shared_ptr<const UniqueFd>> released;
  for (const bool any : {false, true}) {
    if (any && handles_ <= crowded) break;
    for (auto& [key, known] : known_) {
      const bool mapped = known.image.use_count() > 1;
      const bool unused = !mapped && now - known.last_used >= kHandleLinger;
      if (mapped) known.last_used = now;
      const bool spare = handles_ > crowded && (any || known.image->has(Loaded::kNames));
      if (!known.held || !(unused || spare)) continue;
      released.push_back(known.image->exchange_handle(nullptr));
      known.held = false;
      --handles_;
    }
  }
  if (released.empty()) return;
  tools_.workers.copier.post({kProcessKey, [closed_here = std::move(released)] {}, {}});
}

void FileImages::forget_unused() {
  held_files_.forget_unmapped();
  const std::lock_guard lock(mutex_);
  const Nanoseconds now = monotonic_now();
  std::vector<decltype(known_)::iterator> unused;
  for (auto known = known_.begin(); known != known_.end(); ++known) {
    if (known->second.image.use_count() > 1) known->second.last_used = now;
    if (!known->second.held && now - known->second.last_used > kFrameLinger)
      unused.push_back(known);
  }
  std::ranges::sort(unused, std::greater<>(), [](auto known) { return known->second.last_used; });
  std::size_t kept_bytes = 0;
  for (const auto known : unused) {
    const FileImage& image = *known->second.image;
    const bool worth_keeping =
        image.has(Loaded::kNames) && now - known->second.last_used < kParsedLinger;
    if (worth_keeping && kept_bytes + image.footprint() <= kMostUnusedBytes) {
      kept_bytes += image.footprint();
    } else {
      known_.erase(known);
    }
  }
}

std::shared_ptr<MappedCode> FileImages::notice_vdso(const MapRecord& record) {
  const bool own = !tools_.workers.settings().offline && !is_foreign_vdso(record.start);
  if (const std::lock_guard lock(mutex_); own && own_vdso_) return own_vdso_;
  if (auto known = is_foreign_vdso(record.start) ? nullptr : held_files_.find(record)) return known;
  auto code = std::make_shared<MappedCode>();
  const FileSighting sighting = FileSighting::of(record);
  if (own) {
    code->settle({vdso_image(sighting)});
    const std::lock_guard lock(mutex_);
    return own_vdso_ = code;
  }
  const auto run = [this, sighting, code] {
    code->settle({vdso_image(sighting)});
    if (!is_foreign_vdso(sighting.start)) held_files_.add(sighting, {}, code, 0);
  };
  tools_.workers.finder.post({kProcessKey, run, [this, code] { code->settle({unread_}); }});
  return code;
}

// All processes of one word size have the same.
std::shared_ptr<FileImage> FileImages::vdso_image(const FileSighting& sighting) {
  const bool foreign = is_foreign_vdso(sighting.start);
  const std::string key = foreign ? "32-bit" : sighting.build_id;
  std::unique_lock lock(mutex_);
  if (const auto known = vdsos_.find(key); known != vdsos_.end()) return known->second;
  lock.unlock();

  FoundFile found;
  if (tools_.workers.settings().offline) {
    found = FileFinder::find_offline(sighting);
    const std::string& kernel = tools_.workers.settings().kernel_build_id;
    const bool may_be_ours = !sighting.build_id.empty() ||
                             (!foreign && !kernel.empty() && kernel == build_id_of_notes());
    if (!found.handle && may_be_ours) found = file_in_memory(own_vdso());
  } else {
    found = file_in_memory(
        foreign ? read_process_memory(sighting.pid, sighting.start,
                                      std::min<std::size_t>(sighting.end - sighting.start, 1 << 20))
                : own_vdso());
  }
  auto image = std::make_shared<FileImage>(tools_, ImageKind::kVdso, sighting, found);
  lock.lock();
  return vdsos_.emplace(found.handle ? key : "unread", std::move(image)).first->second;
}

void FileImages::process_ended(std::uint32_t pid) {
  const std::lock_guard lock(mutex_);
  if (Examined& entry = examined_[pid % examined_.size()]; entry.pid == pid) entry = {};
}

std::shared_ptr<MappedCode> FileImages::notice_memory(const MapRecord& record) {
  constexpr std::uint32_t kMostExamined = 16;  // A JIT makes thousands.
  auto code = std::make_shared<MappedCode>();
  code->anonymous = code->may_be_generated = true;
  code->is_shared = record.path.starts_with("[anon_shmem") || record.has_kernels_file();
  std::unique_lock lock(mutex_);
  std::uint32_t& examined = examined_of(record.pid).memories;
  if (tools_.workers.settings().offline || examined == kMostExamined || has_ended(record.pid)) {
    code->settle({});
    return code;
  }
  ++examined;
  lock.unlock();
  const auto run = [this, code, pid = record.pid, old = record.time == 0,
                    range = AddressRange{record.start, record.start + record.length}] {
    code->settle(examine_memory(pid, range, old));
  };
  tools_.workers.finder.post({kProcessKey | record.pid, run, [code] { code->settle({}); }});
  return code;
}

MappedCode::Findings FileImages::examine_memory(std::uint32_t pid, AddressRange range,
                                                bool older_than_us) {
  if (!older_than_us) {
    return {.probe_address = range.start,
            .probe = read_process_memory(pid, range.start, kProbeSize)};
  }
  // We never saw what it replaced, but the kernel remembers where the program's text is.
  const std::optional<std::string> directory = live_thread_directory(pid);
  if (!directory) return {};
  const std::optional<ProcessStat> status = read_process_stat(*directory);
  if (!status || range.end <= status->text_start || status->text_end <= range.start) return {};
  const std::string program = *directory + "/exe";
  const std::string path = read_link(program).value_or("");
  struct stat file {};
  if (stat(program.c_str(), &file) != 0) return {};
  FileSighting sighting = FileSighting::of({.pid = pid, .inode = file.st_ino, .path = path});
  sighting.device = file.st_dev;
  return {.image = image_for(sighting, tools_.finder.find(sighting)),
          .text_start = status->text_start};
}

void FileImages::compare_with_replaced(const Mapping& mapping) {
  using Copy = MappedCode::Copy;
  auto unasked = Copy::kUnasked;
  if (!mapping.code->copy_of_replaced.compare_exchange_strong(unasked, Copy::kChecking)) return;
  const auto decide = [code = mapping.code](bool same) {
    auto checking = Copy::kChecking;
    code->copy_of_replaced.compare_exchange_strong(checking, same ? Copy::kYes : Copy::kNo);
  };
  const std::shared_ptr<FileImage> original = mapping.replaced->findings()->image;
  const auto run = [mapping, original, decide] {
    const MappedCode::Findings& findings = *mapping.code->findings();
    const std::uint64_t offset = mapping.replaced_offset + (findings.probe_address - mapping.start);
    decide(findings.probe.find_first_not_of('\0') != std::string::npos &&
           read_at(original->open().get(), offset, findings.probe.size()) == findings.probe);
  };
  tools_.workers.finder.post({original->device(), run, [decide] { decide(false); }});
}

}  // namespace oprof
