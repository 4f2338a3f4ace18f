#include "daemon/binaries/file_image.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <utility>

#include "daemon/code/proc_files.h"
#include "daemon/parser/embedded_binary.h"
#include "libop/base/descriptors.h"
#include "libop/base/error.h"
#include "libop/base/files.h"

namespace oprof {
namespace {

constexpr off_t kLargestBinary = off_t{16} << 30;

std::string link_of(int fd) { return read_link(handle_path(fd)).value_or(""); }

// perf pads a short build id with zeros.
bool is_recorded_build(const ParsedBinary& parsed, std::string_view recorded) {
  Image image;
  parsed.describe(image);
  return !image.build_id.empty() && recorded.starts_with(image.build_id) &&
         recorded.find_first_not_of('0', image.build_id.size()) == std::string_view::npos;
}

// Every session samples these two, which are fresh after an install but no user's build.
bool is_own_program(const struct stat& file) {
  static const std::array<struct stat, 2> own = [] {
    std::array<struct stat, 2> programs{};
    stat("/proc/self/exe", &programs[0]);
    stat((own_directory() + "/opcontrol").c_str(), &programs[1]);
    return programs;
  }();
  return std::ranges::any_of(own, [&](const struct stat& program) {
    return program.st_dev == file.st_dev && program.st_ino == file.st_ino;
  });
}

}  // namespace

bool is_installed_path(std::string_view path) {
  return path.starts_with("/usr/") || path.starts_with("/lib") || path.starts_with("/bin/") ||
         path.starts_with("/sbin/");
}

FileImage::FileImage(FileTools& tools, ImageKind kind, FileSighting sighting, const FoundFile& file)
    : tools_(tools),
      status_(file.status),
      path_(sighting.path),
      is_fresh_(wall_now() - wall_time_of(status_.st_mtim) < kDay),
      may_be_overwritten_(
          (is_fresh_ || !is_installed_path(path_) || path_.starts_with("/usr/local/")) &&
          !is_own_program(status_)),
      link_(file.handle ? link_of(file.handle->get()) : ""),
      description_{.kind = kind,
                   .path = sighting.path,
                   .build_id = sighting.build_id,
                   .file_size = static_cast<std::uint64_t>(status_.st_size),
                   .modified = kind == ImageKind::kFile ? wall_time_of(status_.st_mtim) : 0,
                   .fault = file.fault,
                   .in_container = file.in_container,
                   .owner_uid = file.owner},
      sighting_(std::move(sighting)),
      handle_(file.handle) {
  if (file.fault != ImageFault::kNone) loaded_ = Loaded::kRules;
}

FileImage& FileImage::retry() {
  std::unique_lock lock(mutex_);
  if (!successor_ && monotonic_now() < retry_at_) return *this;
  FileImage& next = successor();
  lock.unlock();
  return next.latest();
}

FileImage& FileImage::successor() {
  if (!successor_) {
    successor_ = another_reading();
    successor_->retry_delay_ = 4 * retry_delay_;
  }
  return *successor_;
}

// It holds no handle, as nobody would release that.
std::shared_ptr<FileImage> FileImage::another_reading() const {
  const FoundFile file{.status = status_,
                       .in_container = description_.in_container,
                       .fault = ImageFault::kNone,
                       .owner = description_.owner_uid};
  auto image = std::make_shared<FileImage>(tools_, description_.kind, sighting_, file);
  image->link_ = link_;
  return image;
}

FileImage* FileImage::member_at(std::uint64_t offset, const Mapping& mapping) {
  constexpr std::size_t kMostMembers = 256;
  constexpr std::size_t kMostVainSearches = 8;
  const std::lock_guard lock(mutex_);
  FileImage* failed = nullptr;
  std::size_t vain_searches = 0;
  for (const std::shared_ptr<FileImage>& member : members_) {
    if (!member->has(Loaded::kNames)) return member.get();
    if (const ParsedBinary* parsed = member->parsed()) {
      if (parsed->segment_at(offset) != nullptr) return member.get();
    } else {
      ++vain_searches;
    }
    const AddressRange& sought = member->sought_offsets_;
    if (member->member_at_ == offset ||
        (member->parsed() == nullptr && sought.start <= offset && offset < sought.end)) {
      failed = member.get();
    }
  }
  if (failed != nullptr) {
    return failed->fault() == ImageFault::kMalformed ? nullptr : failed;
  }
  if (offset == 0 || members_.size() == kMostMembers || vain_searches == kMostVainSearches) {
    return nullptr;
  }
  FileImage& member = *members_.emplace_back(another_reading());
  member.outer_ = weak_from_this();
  member.member_at_ = offset;
  member.sought_offsets_ = {mapping.file_offset,
                            mapping.file_offset + (mapping.end - mapping.start)};
  return &member;
}

void FileImage::load(Loaded level, std::uint32_t pid, std::uint64_t start, std::uint64_t end) {
  if (has(level) || loading_.exchange(true)) return;
  if (level == Loaded::kRules) tools_.stacks_wanted = true;
  {
    const std::lock_guard lock(mutex_);
    sighting_.pid = pid;
    sighting_.start = start;
    sighting_.end = end;
  }
  start_reading(level);
}

void FileImage::load_early() {
  // The first sample has yet to tell whether stacks are wanted, and a small file's rules are cheap.
  constexpr off_t kSmall = 1 << 20;
  // Files that may never be sampled must not hold up those that were.
  constexpr std::size_t kLongestBacklog = 64;
  if (has(Loaded::kNames) || tools_.workers.loader.backlog() > kLongestBacklog ||
      loading_.exchange(true)) {
    return;
  }
  start_reading(status_.st_size < kSmall ? Loaded::kRules : Loaded::kNames);
}

void FileImage::start_reading(Loaded level) {
  const auto self = shared_from_this();
  tools_.workers.loader.post(
      {device(), [self, level] { self->read(self->tools_.stacks_wanted ? Loaded::kRules : level); },
       [self] {
         self->finish(Loaded::kRules, {nullptr, ImageFault::kTimedOut});
       }});
}

void FileImage::read(Loaded level) {
  const UniqueFd fd = open();
  if (!fd) {
    return finish(level, {nullptr, fault_of_errno(errno)});
  }
  if (const std::string magic = read_at(fd.get(), 0, SELFMAG); member_at_ == 0 && magic != ELFMAG) {
    return finish(level, {nullptr, ImageFault::kMalformed}, /*is_binary=*/magic == kZipEntryMagic);
  }
  if (status_.st_size > kLargestBinary) return finish(level, {nullptr, ImageFault::kTooLarge});

  std::unique_lock lock(mutex_);
  ParseRequest request{.with_rules = level == Loaded::kRules,
                       .with_content_id = !has(Loaded::kNames),
                       .member_at = member_at_};
  const std::string recorded_id = sighting_.build_id;
  const std::uint32_t pid = sighting_.pid;
  const bool in_container = description_.in_container;
  lock.unlock();
  const auto process = in_container ? live_thread_directory(pid) : std::nullopt;
  const UniqueFd root = process ? open_root_of(*process) : UniqueFd();
  request.root = root.get();
  if (!in_container || root) request.set_path(path_);
  ParseOutcome outcome = tools_.workers.helpers.read_binary(fd.get(), request);
  if (!unchanged(fd.get()) || (outcome.parsed && !recorded_id.empty() &&
                               !is_recorded_build(*outcome.parsed, recorded_id))) {
    outcome = {nullptr, ImageFault::kGone};
  }
  const bool is_runtime = outcome.parsed && !outcome.parsed->runtime_symbols().empty();
  finish(level, std::move(outcome));
  if (is_runtime && tools_.on_runtime) tools_.on_runtime(*this);
}

std::unique_ptr<ParsedBinary> FileImage::read_runtime_symbols() {
  const UniqueFd fd = open();
  if (!fd) return nullptr;
  return tools_.workers.helpers.read_binary(fd.get(), {.runtime_symbols_only = true}).parsed;
}

void FileImage::take_names(const ParsedBinary& parsed) {
  parsed.describe(description_);
  auto part = interpreter_loop.begin();
  for (const RuntimeSymbol& symbol : parsed.runtime_symbols()) {
    if (symbol.is_interpreter_loop == 0 || part == interpreter_loop.end()) continue;
    *part++ = {symbol.address, symbol.address + symbol.size};
  }
  with_names_ = &parsed;
}

void FileImage::finish(Loaded level, ParseOutcome outcome, bool is_binary) {
  const ParsedBinary* parsed = outcome.parsed.get();
  {
    const std::lock_guard lock(mutex_);
    if (has(level)) {
      loading_ = false;
      // It was given up on, but was only slow.
      if (parsed != nullptr && retry_at_ != 0) successor().finish(level, std::move(outcome));
      return;
    }
    if (!has(Loaded::kNames)) {
      description_.fault = outcome.fault;
      is_binary_ = is_binary;
      if (parsed != nullptr) take_names(*parsed);
    }
    if (level == Loaded::kRules) with_rules_ = parsed;
    if (parsed != nullptr) parsed_.push_back(std::move(outcome.parsed));
    const bool may_pass =
        outcome.fault == ImageFault::kGone || outcome.fault == ImageFault::kNoDescriptors ||
        outcome.fault == ImageFault::kTimedOut || outcome.fault == ImageFault::kReaderCrashed;
    if (may_pass && description_.kind == ImageKind::kFile && member_at_ == 0 &&
        retry_delay_ < 30 * kDay) {
      retry_at_ = monotonic_now() + retry_delay_;
    }
    loaded_.store(parsed != nullptr ? level : Loaded::kRules, std::memory_order_release);
    loading_ = false;
  }
  if (outcome.fault == ImageFault::kTimedOut || outcome.fault == ImageFault::kReaderCrashed) {
    tools_.workers.log(fmt::format("no names for {}: {}", description_.path,
                                   outcome.fault == ImageFault::kTimedOut
                                       ? "reading it took too long"
                                       : "the process that read it died"));
  }
}

bool FileImage::unchanged(int fd) const {
  struct stat now {};
  if (fstat(fd, &now) != 0 || now.st_size != status_.st_size ||
      wall_time_of(now.st_mtim) != wall_time_of(status_.st_mtim)) {
    return false;
  }
  // A writer can put the modification time back, but not this one. So it needs an explanation.
  return wall_time_of(now.st_ctim) == wall_time_of(status_.st_ctim) ||
         now.st_nlink != status_.st_nlink || now.st_mode != status_.st_mode ||
         now.st_uid != status_.st_uid || now.st_gid != status_.st_gid || link_of(fd) != link_;
}

bool FileImage::is_held_and_untouched() const {
  const std::lock_guard lock(mutex_);
  struct statx now {};
  return handle_ &&
         statx(handle_->get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_CTIME, &now) == 0 &&
         now.stx_ctime.tv_sec == status_.st_ctim.tv_sec &&
         now.stx_ctime.tv_nsec == status_.st_ctim.tv_nsec;
}

UniqueFd FileImage::open() {
  if (const std::shared_ptr<FileImage> outer = outer_.lock()) return outer->open();
  std::unique_lock lock(mutex_);
  std::shared_ptr<const UniqueFd> handle = handle_;
  const FileSighting sighting = sighting_;
  lock.unlock();
  if (!handle) {
    const FoundFile found = tools_.workers.settings().offline ? FileFinder::find_offline(sighting)
                                                              : tools_.finder.find(sighting);
    if (found.lacks_descriptor()) {
      errno = EMFILE;
      return {};
    }
    // Unheld, its inode may have been reused.
    if (found.from_process || wall_time_of(found.status.st_ctim) == wall_time_of(status_.st_ctim)) {
      handle = found.handle;
    }
  }
  if (handle && unchanged(handle->get())) return reopen_handle(handle->get());
  errno = ENOENT;
  return {};
}

std::shared_ptr<const UniqueFd> FileImage::exchange_handle(std::shared_ptr<const UniqueFd> handle) {
  const std::lock_guard lock(mutex_);
  return std::exchange(handle_, std::move(handle));
}

std::size_t FileImage::footprint() const {
  constexpr std::size_t kOverhead = 32 << 10;  // Also keeps the number of small ones down.
  const std::lock_guard lock(mutex_);
  std::size_t bytes = kOverhead;
  for (const auto& parsed : parsed_) bytes += parsed->size();
  for (const auto& member : members_) bytes += member->footprint();
  return bytes + (successor_ ? successor_->footprint() : 0);
}

std::optional<NamedCode> FileImage::function_at(std::uint64_t address, Nanoseconds) const {
  const ParsedBinary* names = parsed();
  return names != nullptr ? names->function_at(address) : std::nullopt;
}

std::optional<NamedCode> FileImage::extent_at(std::uint64_t address) const {
  const ParsedBinary* names = parsed();
  return names != nullptr ? names->extent_at(address) : std::nullopt;
}

// A developer's fresh build may be overwritten as soon as it ends, before its last samples are
// seen.
bool FileImage::is_kept_whole() const {
  constexpr std::uint64_t kSmallFile = 64 << 10;
  constexpr std::uint64_t kLargestOwnBuild = 64 << 20;
  const bool is_own_build = may_be_overwritten_ && is_fresh_;
  return description_.file_size <= (is_own_build ? kLargestOwnBuild : kSmallFile);
}

void FileImage::keep() { put_in_backlog(std::nullopt); }

void FileImage::keep_code_at(std::uint64_t address) {
  if (!is_kept_whole()) put_in_backlog(address);
}

void FileImage::put_in_backlog(std::optional<std::uint64_t> address) {
  constexpr Nanoseconds kCopyDelay = 4 * kSecond;
  if (description_.content_id.empty() || tools_.workers.settings().keep_directory.empty()) return;
  tools_.unkept.update(this, [&](CopyBacklog::Entry& waiting) {
    if (!waiting.image) {
      const bool can_wait = !may_be_overwritten_ && !is_kept_whole();
      waiting = {shared_from_this(), can_wait ? monotonic_now() + kCopyDelay : 0};
    }
    if (address) waiting.addresses.push_back(*address);
  });
}

FileRanges FileImage::keep_ranges(std::vector<FileRanges> sets) {
  for (FileRanges& set : sets)
    set = without(joined(std::move(set)), {{description_.file_size, ~std::uint64_t{0}}});
  return tools_.cache.keep(description_,
                           {path_, parsed()->facts().file_offset, [&] { return open(); },
                            [&](int fd) { return unchanged(fd); }},
                           sets);
}

// Reports take a unit that is there whole to have all that it needs, so that goes first.
void FileImage::keep_parts(SampledParts sampled) {
  const ParsedBinary& binary = *parsed();
  FileRanges needs(binary.report_ranges().begin(), binary.report_ranges().end());
  if (!sampled.units.empty()) {
    const FileRanges held = keep_ranges({needs});
    std::erase_if(sampled.units, [&](AddressRange unit) { return without({unit}, held).empty(); });
  }
  if (!sampled.units.empty()) {
    const UniqueFd fd = open();
    const std::optional<FileRanges> of_units =
        fd ? tools_.workers.helpers.read_unit_needs(fd.get(), member_at_, sampled.units)
           : std::nullopt;
    needs = united(std::move(needs), of_units ? *of_units : binary.divided_sections());
  }
  keep_ranges({std::move(needs), std::move(sampled.units), std::move(sampled.code)});
}

void FileImage::keep_copy(std::vector<std::uint64_t> addresses) {
  try {
    if (is_kept_whole()) {
      keep_ranges({FileRanges{{0, description_.file_size}}});
    } else {
      keep_parts(SampledParts(*parsed(), std::move(addresses)));
    }
  } catch (const Error& error) {
    // A notice goes with any selection of the samples, so it names no binary.
    tools_.workers.add_notice(fmt::format(
        "Some binaries were not kept, and can be annotated only while they stay in place: {}",
        error.describe()));
    if (copy_was_refused_.exchange(true)) return;
    tools_.workers.log(fmt::format("{} was not kept: {}", description_.path, error.describe()));
  }
}

}  // namespace oprof
