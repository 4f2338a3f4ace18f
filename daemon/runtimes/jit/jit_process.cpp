#include "daemon/runtimes/jit/jit_process.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "daemon/binaries/file_image.h"
#include "daemon/binaries/mapped_code.h"
#include "libop/base/descriptors.h"

namespace oprof {
namespace {

constexpr Nanoseconds kMapSearchInterval = 100 * kMillisecond;
constexpr std::uint64_t kJitKey = std::uint64_t{1} << 62;  // Apart from device numbers.

UniqueFd open_tmp_of(const std::string& directory) {
  const UniqueFd root = open_root_of(directory);
  UniqueFd tmp = open_in_root(root.get(), "tmp", O_PATH | O_DIRECTORY);
  if (!tmp) tmp.reset(openat(root.get(), "tmp", O_PATH | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW));
  return tmp;
}

// Most processes have the same /tmp, so one descriptor serves them all.
std::shared_ptr<const UniqueFd> share_directory(UniqueFd directory) {
  static std::mutex mutex;
  static std::map<std::pair<dev_t, ino_t>, std::weak_ptr<const UniqueFd>> held;
  struct stat status {};
  if (fstat(directory.get(), &status) != 0) return nullptr;
  const std::lock_guard lock(mutex);
  std::erase_if(held, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<const UniqueFd>& entry = held[{status.st_dev, status.st_ino}];
  std::shared_ptr<const UniqueFd> shared = entry.lock();
  if (!shared) entry = shared = std::make_shared<const UniqueFd>(std::move(directory));
  return shared;
}

// For precompiled code that no map names, its file says more than an address range.
bool place_in_file(Frame& frame, const AddressSpace& space) {
  const Mapping* mapping = space.find(frame.address);
  if (mapping == nullptr || mapping->code->may_be_generated) return false;
  const MappedCode::Findings* found = mapping->code->findings();
  if (found == nullptr) return false;
  frame = {&found->image->latest(), frame.address - mapping->start + mapping->file_offset,
           Frame::kByImage, frame.stack_offset};
  return true;
}

}  // namespace

Image JitProcess::JitImage::describe() const {
  if (process.has_map_) {
    return {.kind = ImageKind::kJit,
            .path = fmt::format("{}.jo", process.pid_),
            .machine = process.machine_,
            .names = NameSource::kJitMap};
  }
  return {
      .kind = ImageKind::kAnonymous,
      .path = fmt::format("anon (tgid:{} range:{:#x}-{:#x})", process.pid_, range.start, range.end),
      .fault = process.fault_};
}

JitProcess::JitProcess(ImageWorkers& workers, std::uint32_t pid, Nanoseconds began,
                       Nanoseconds first_record)
    : workers_(workers), pid_(pid), began_(began), first_record_(first_record) {}

bool JitProcess::is_ready_to_name(const RawSample& sample, const Frames&) {
  const Nanoseconds time = sample.time;
  const Nanoseconds read = last_read_;
  if (time > last_sampled_.load(std::memory_order_relaxed)) last_sampled_ = time;
  if (finished_ || (read != 0 && time <= read)) return true;
  // Nor does a time in the future wait: it is from a replay, and no reading would catch up.
  const bool waits = read == 0 || (has_map_ && time <= monotonic_now());
  if (waits || std::min(time, monotonic_now()) - read > kMapSearchInterval) refresh();
  return !waits;
}

std::optional<Rule> JitProcess::rule_at(std::uint64_t address, Nanoseconds time,
                                        const Architecture& cpu) {
  return find_rule(address, /*at_call=*/false, time, cpu);
}

std::optional<Rule> JitProcess::rule_at_call(std::uint64_t address, Nanoseconds time,
                                             const Architecture& cpu) {
  if (inferred_.is_chained(address) && !dump_has_rules_) return Rule{};
  return find_rule(address, /*at_call=*/true, time, cpu);
}

// A runtime with frame pointers has stubs that run in their caller's frame, so there a rule that
// was only read from the instructions is not to be trusted.
const Rule* JitProcess::own_rule(const JitSymbol& symbol, std::uint64_t address) const {
  const Rule* rule = symbol.rule_at(address);
  const bool stated = rule != nullptr && rule->kind == Rule::Kind::kCall;
  return stated || !inferred_.keeps_frame_pointers() ? rule : nullptr;
}

std::optional<Rule> JitProcess::find_rule(std::uint64_t address, bool at_call, Nanoseconds time,
                                          const Architecture& cpu) {
  const bool unread =
      !finished_ && (last_read_ == 0 || (last_read_ < time && time <= monotonic_now()));
  if (has_dump_ && unread && (dump_has_rules_ || !has_map_)) {
    refresh();
    return std::nullopt;
  }
  const bool can_be_read = !workers_.settings().offline && !finished_;
  if (dump_has_rules_ || (has_dump_ && !can_be_read)) {
    if (auto rule = rule_in_dump(address, at_call, time, cpu, can_be_read)) return rule;
  }
  if (at_call && inferred_.is_chained(address)) return Rule{};
  if (!can_be_read) return inferred_.last_known(address, at_call);
  const std::optional<Rule> rule = inferred_.ask(address, at_call, time, cpu);
  if (!rule) refresh();
  return rule;
}

std::optional<Rule> JitProcess::rule_in_dump(std::uint64_t address, bool at_call, Nanoseconds time,
                                             const Architecture& cpu, bool can_be_read) {
  const std::uint64_t instruction = address - (at_call ? 1 : 0);
  std::unique_lock lock(mutex_);
  const JitSymbol* symbol = dump_symbols_.find(instruction, time);
  if (symbol == nullptr || !symbol->details) return std::nullopt;
  const Rule* rule = own_rule(*symbol, instruction);
  const std::shared_ptr<const JitDetails> details = symbol->details;
  const CodeBlock function{symbol->start, bytes_of(details->code)};
  lock.unlock();
  const bool is_scanned = rule != nullptr && (rule->kind == Rule::Kind::kInferred ||
                                              rule->kind == Rule::Kind::kUnusable);
  if (rule != nullptr && !is_scanned) return *rule;
  if (rule == nullptr && (can_be_read || function.bytes.empty())) return std::nullopt;
  // What was read from its entry is wrong for code that takes over a frame, as in mid-loop.
  const Rule by_return = inferred_.from_copy(function, address, at_call, cpu);
  return is_scanned && by_return.kind != Rule::Kind::kInferred ? *rule : by_return;
}

void JitProcess::name(const RawSample& sample, const AddressSpace& space, Frames& stack) {
  const std::lock_guard lock(mutex_);
  for (Frame& frame : stack.frames) {
    if (frame.name != Frame::kByRuntime) continue;
    FrameName name = name_at(frame.address, sample.time);
    if (!name.function && place_in_file(frame, space)) continue;
    frame.image = &image_at(frame.address, space);
    stack.name(frame, std::move(name));
  }
}

JitProcess::JitImage& JitProcess::image_at(std::uint64_t address, const AddressSpace& space) {
  constexpr std::size_t kMostRanges = 64;
  const Mapping* mapping = has_map_ ? nullptr : space.find(address);
  AddressRange range{0, ~std::uint64_t{0}};
  if (mapping != nullptr && (images_.size() < kMostRanges || images_.contains(mapping->start))) {
    range = {mapping->start, mapping->end};
  }
  return images_.try_emplace(range.start, *this, range).first->second;
}

void JitProcess::refresh() {
  if (finished_ || queued_.exchange(true)) return;
  const auto self = shared_from_this();
  const auto give_up = [self] {
    self->fault_ = ImageFault::kTimedOut;
    if (self->ended_ == 0) self->ended_ = monotonic_now();
    self->finished_ = true;
  };
  workers_.finder.post({kJitKey | pid_, [self] { self->read(); }, give_up});
}

void JitProcess::add_dump(FoundFile dump) {
  std::unique_lock lock(mutex_);
  dump_is_public_ = (dump.status.st_mode & S_IROTH) != 0;
  has_dump_ = true;
  std::swap(new_dump_, dump);
  lock.unlock();
  refresh();
}

void JitProcess::may_have_ended() {
  end_suspected_ = true;
  refresh();
}

void JitProcess::end(Nanoseconds time) {
  if (ended_ == 0 || time < ended_) ended_ = time;
  refresh();
}

void JitProcess::introduce() {
  const bool offline = workers_.settings().offline;
  const std::optional<std::string> directory = offline ? std::nullopt : live_thread_directory(pid_);
  if (directory) {
    status_ = read_process_stat(fmt::format("/proc/{}", pid_));
    owner_ = read_process_owner(*directory);
    clock_shift_ = monotonic_shift_of(pid_);
  }
  UniqueFd tmp = directory ? open_tmp_of(*directory)
                           : UniqueFd(open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!tmp && is_out_of_descriptors(errno)) fault_ = ImageFault::kNoDescriptors;
  tmp_ = share_directory(std::move(tmp));
  if (offline) return;
  if (began_ != 0 || !status_) {
    stale_before_ = wall_now() - monotonic_now() +
                    (began_ != 0 ? began_ : std::max(first_record_, monotonic_now() - 5 * kSecond));
  } else {
    stale_before_ = wall_now() - time_since_boot() + status_->start_since_boot;
  }
  stale_before_ -= file_time_lag();
}

bool JitProcess::is_gone(bool suspected) const {
  if (!status_) return true;
  errno = 0;
  const std::optional<ProcessStat> now = read_process_stat(fmt::format("/proc/{}", pid_));
  if (!now && is_out_of_descriptors(errno)) return false;
  // The main thread alone may have left, so that counts only once the others are known to have.
  return !now || now->start_since_boot != status_->start_since_boot || (suspected && now->exiting);
}

// Anybody can put a file in /tmp: a FIFO, a link, or a map for another user's process.
void JitProcess::find_map() {
  const std::string name = fmt::format("perf-{}.map", owner_ ? owner_->own_pid : pid_);
  if (!tmp_) return;
  const UniqueFd handle(openat(tmp_->get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!handle && is_out_of_descriptors(errno)) fault_ = ImageFault::kNoDescriptors;
  struct stat status {};
  if (!handle || fstat(handle.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      wall_time_of(status.st_mtim) < stale_before_) {
    return;
  }
  if (status.st_uid == (owner_ ? owner_->user : geteuid()) ||
      (status.st_uid == 0 && status.st_nlink == 1)) {
    if (!map_.follow(handle.get(), status)) fault_ = fault_of_errno(errno);
  } else if (!has_map_) {
    fault_ = ImageFault::kForbidden;
  }
}

bool JitProcess::read_entries(GrowingFile& file, JitFormat format, const TakeEntries& take) {
  bool any = false;
  file.read_news([&](const GrowingFile::Piece& piece) -> std::optional<std::uint64_t> {
    const JitOutcome outcome = workers_.helpers.read_jit(file.fd(), {format, piece.from, piece.to});
    if (outcome.fault != ImageFault::kNone) {
      fault_ = outcome.fault;
      return std::nullopt;
    }
    if (!outcome.found.entries.empty()) {
      const std::lock_guard lock(mutex_);
      take(outcome.found, piece);
      any = has_map_ = true;
    }
    return outcome.found.next;
  });
  if (file.too_large()) fault_ = ImageFault::kTooLarge;
  return any;
}

void JitProcess::take_map_lines(const JitEntries& lines, const GrowingFile::Piece& piece,
                                Nanoseconds now) {
  constexpr std::size_t kMostDates = 1024;
  constexpr Nanoseconds kPromptly = 200 * kMillisecond;
  const bool offline = workers_.settings().offline;
  const Nanoseconds before = last_read_;
  const Nanoseconds written = std::clamp(piece.modified - (wall_now() - monotonic_now()),
                                         before + 1, std::max(now, before + 1));
  if (map_written_ == 0 && !offline) {
    const Nanoseconds sampled = history_.first_sampled();
    map_is_snapshot_ = lines.is_jvm_map || (sampled != 0 && written - sampled > kPromptly);
  }
  if (map_written_ == 0 || map_is_snapshot_) map_written_ = written;
  for (const JitEntry& line : lines.entries) {
    // The file's own time dates its last line, or all of a snapshot's.
    const bool dated = map_is_snapshot_ || (piece.last && &line == &lines.entries.back());
    map_symbols_.apply(line, dated && !offline ? written : before);
  }
  written_by_[before] = written_by_[written] = std::min(now, written + file_time_lag());
  while (written_by_.size() > kMostDates) written_by_.erase(written_by_.begin());
}

void JitProcess::take_dump_records(const JitEntries& records) {
  machine_ = records.machine;
  if (records.keeps_frame_pointers) inferred_.saw_frame_pointers();
  for (JitEntry record : records.entries) {
    if (own_rule(record.symbol, record.symbol.start) != nullptr) dump_has_rules_ = true;
    if (record.symbol.since != 0) record.symbol.since -= clock_shift_;
    dump_symbols_.apply(std::move(record), last_read_);
  }
}

void JitProcess::read() {
  queued_ = false;
  if (finished_) return;
  const Nanoseconds now = monotonic_now();
  if (last_read_ == 0) introduce();
  if (ended_ == 0 && is_gone(end_suspected_.exchange(false))) ended_ = now;
  const bool last = ended_ != 0;
  if (!last) inferred_.read_asked(pid_);

  std::unique_lock lock(mutex_);
  const FoundFile dump = std::exchange(new_dump_, {});
  lock.unlock();
  if (dump.handle) dump_.follow(dump.handle->get(), dump.status);
  find_map();
  if (map_is_snapshot_) map_.expect_rewrites();
  const bool new_lines = read_entries(
      map_, JitFormat::kPerfMap,
      [&](const auto& lines, const auto& piece) { take_map_lines(lines, piece, now); });
  const bool new_records =
      read_entries(dump_, JitFormat::kJitDump,
                   [&](const auto& records, const auto&) { take_dump_records(records); });
  if (!can_spare_descriptor(map_.fd())) map_.close();
  if (!last && !history_.compare(pid_, map_written_)) code_is_closed_ = true;
  // Only now can earlier samples be checked against them.
  if (new_lines || new_records) ++version_;
  if (new_lines && map_is_snapshot_ && code_is_closed_) {
    workers_.add_notice(
        "A process's memory could not be read to check its late JIT map, so code that it replaced "
        "may have the name of its successor; record as root.");
  }

  last_read_ = now;
  if (last) {
    tmp_.reset();
    map_ = {};
    dump_ = {};
    finished_ = true;
  }
}

Nanoseconds JitProcess::reading_interval(Nanoseconds now) const {
  const Nanoseconds quiet_for = now - last_sampled_;
  if (last_read_ == 0) return 0;
  if ((has_map_ && quiet_for < kSecond) || history_.has_unread()) return 50 * kMillisecond;
  // A compiler thread may replace code while none of it runs.
  if (quiet_for < kMinute && history_.first_sampled() != 0) return 250 * kMillisecond;
  return 30 * kSecond;  // In case its exit record was lost.
}

const JitSymbol* JitProcess::symbol_at(std::uint64_t address, Nanoseconds time) {
  if (const JitSymbol* dumped = dump_symbols_.find(address, time)) return dumped;
  const JitSymbol* symbol = map_symbols_.find(address, time);
  if (symbol == nullptr) return nullptr;
  // While one entry may or may not yet have replaced another, either name could be wrong.
  const auto date = written_by_.find(symbol->since);
  if (date != written_by_.end() && symbol->since <= time && time < date->second) {
    const JitSymbol* earlier = map_symbols_.find(address, symbol->since - 1);
    if (earlier != nullptr && earlier->name != symbol->name) return nullptr;
  }
  if (!map_is_snapshot_ && symbol->since <= time) return symbol;
  if (map_is_snapshot_) history_.watch(address, time);
  // Code that took the place of what one snapshot lists is in the next.
  for (const JitSymbol* listed : {symbol, map_symbols_.find(address)}) {
    if (listed != nullptr && history_.vouches_for(*listed, address, time)) return listed;
  }
  return nullptr;
}

std::optional<NamedCode> JitProcess::JitImage::function_at(std::uint64_t address,
                                                           Nanoseconds time) const {
  const std::lock_guard lock(process.mutex_);
  const JitSymbol* symbol = process.symbol_at(address, time);
  if (symbol == nullptr) return std::nullopt;
  return NamedCode{symbol->start, symbol->size, symbol->name};
}

FrameName JitProcess::name_at(std::uint64_t address, Nanoseconds time) {
  constexpr std::size_t kMostNames = 1 << 14;
  const JitSymbol* symbol = symbol_at(address, time);
  if (symbol == nullptr) {
    if (workers_.settings().offline) return {};
    return {.version =
                history_.watch(address, time) + (map_is_snapshot_ ? map_written_.load() : 0)};
  }
  if (names_.size() == kMostNames) names_.clear();
  auto& [function, details] = names_[symbol->start];
  if (!function || function->code.size != symbol->size || function->code.name != symbol->name ||
      details.lock() != symbol->details) {
    const JitDetails none;
    const JitDetails& told = symbol->details ? *symbol->details : none;
    function = std::make_shared<const RuntimeFunction>(RuntimeFunction::generated(
        {symbol->start, symbol->size, symbol->name}, told.file,
        told.lines.empty() ? 0 : told.lines.front().line, dump_is_public_ ? told.code : ""));
    details = symbol->details;
  }
  return {.function = function, .line = symbol->line_at(address)};
}

}  // namespace oprof
