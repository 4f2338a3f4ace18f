#include "control/results/results.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <limits>

#include "daemon/images/registry.h"
#include "daemon/images/services.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/output_file.h"
#include "libop/base/text.h"
#include "libop/base/user_access.h"
#include "libop/image/content_id.h"
#include "libop/present/simulated.h"
#include "libop/store/session_writer.h"

namespace oprof {
namespace {

constexpr std::string_view kNoImage = "[no image]";
constexpr std::size_t kLongestComm = 15;
constexpr std::uint32_t kResultStackDepth = 4096;

// Stands for the address of a function that has only a name. It is the same in every import.
std::uint64_t made_up_address(std::string_view key) {
  return parse_unsigned(xxh3_id(bytes_of(key)).substr(0, 8), 16).value_or(0);
}

}  // namespace

ResultBinary::ResultBinary(std::shared_ptr<FileImage> file, CatalogBuilder& names)
    : file_(std::move(file)), names_(names) {}

ImageId ResultBinary::image() {
  if (!is_used()) {
    image_ = names_.image(file_->describe());
    file_->keep();
  }
  return image_;
}

LocationId ResultBinary::location(std::uint64_t address) {
  LocationId& id = locations_[address];
  if (id != kUnmappedLocation) return id;
  image();
  file_->keep_code_at(address);
  const std::optional<NamedCode> code = file_->function_at(address, 0);
  const SymbolId symbol =
      code ? names_.symbol(image(), code->start, code->size, code->name) : kNoSymbol;
  return id = names_.location({image(), symbol, address});
}

std::uint64_t ResultBinary::function_start(std::uint64_t address) const {
  const std::optional<NamedCode> code = file_->extent_at(address);
  return code ? code->start : address;
}

bool ResultBinary::starts_function(std::uint64_t address) const {
  const std::optional<NamedCode> code = file_->extent_at(address);
  return code && code->start == address;
}

std::uint64_t ResultBinary::address_of(std::uint64_t file_offset) const {
  return file_->parsed()->address_of(file_offset);
}

Results::Results(ResultOrigin origin) : origin_(std::move(origin)) {}
Results::~Results() = default;

EventId Results::event(const Event& event) {
  const EventId id = names_.event(event);
  if (event.kind == EventKind::kSimulated) notice(std::string(kSimulatedNotice));
  totals_.resize(catalog().events.size());
  return id;
}

std::uint64_t Results::total(std::string_view event) const {
  std::uint64_t sum = 0;
  for (EventId id = 0; id < totals_.size(); ++id)
    sum += catalog().events[id].name == event ? totals_[id] : 0;
  return sum;
}

TaskId Results::task(std::string_view program, std::uint32_t pid, std::uint32_t tid,
                     std::string_view file) {
  std::string path(file.empty() ? program : file);
  if (file.empty() && !program.empty() && origin_.is_own_run) {
    path = real_path(find_program(path).value_or(path)).value_or(path);
  }
  const auto read = binaries_.find(path);
  const bool has_binary = read != binaries_.end() && read->second && read->second->is_used();
  return table_.task(
      {.pid = pid,
       .tid = tid,
       .application = has_binary ? read->second->image() : named_image(path, ImageKind::kFile),
       .comm = names_.string(base_name(program).substr(0, kLongestComm))});
}

ResultBinary* Results::binary(const std::string& path, const std::string& build_id) {
  const auto [known, is_new] = binaries_.try_emplace(path);
  if (!is_new) return known->second.get();
  struct stat status {};
  if (origin_.image_directory.empty() || !path.starts_with('/') ||
      ::stat(path.c_str(), &status) != 0 ||
      (build_id.empty() && wall_time_of(status.st_mtim) > origin_.written)) {
    return nullptr;
  }
  if (!registry_) {
    registry_ = std::make_unique<ImageRegistry>(
        ImageSettings{.keep_directory = origin_.image_directory, .offline = true});
  }
  const FileSighting sighting{
      .path = path, .device = status.st_dev, .inode = status.st_ino, .build_id = build_id};
  auto file = std::make_shared<FileImage>(registry_->services().files.tools(), ImageKind::kFile,
                                          sighting, FileFinder::find_offline(sighting));
  file->load(Loaded::kNames, 0, 0, 0);
  while (!file->has(Loaded::kNames)) wait_for_images();
  if (file->parsed() != nullptr) known->second = std::make_unique<ResultBinary>(file, names_);
  return known->second.get();
}

void Results::wait_for_images() {
  pollfd ready{registry_->ready_fd(), POLLIN, 0};
  ::poll(&ready, 1, 1);
  registry_->clear_ready();
  registry_->dispatch();
}

ImageId Results::named_image(std::string_view path, ImageKind kind) {
  if (path.empty()) path = kNoImage;
  const auto known = named_images_.find(path);
  if (known != named_images_.end()) return known->second;
  return named_images_[std::string(path)] = names_.image({.kind = kind,
                                                          .path = std::string(path),
                                                          .modified = origin_.written,
                                                          .names = NameSource::kSymbolTable,
                                                          .owner_uid = origin_.owner});
}

LocationId Results::location(const NamedPlace& place) {
  if (place.image.empty() && place.function.empty() && place.file.empty()) return kUnmappedLocation;
  const ImageId image = named_image(place.image, place.kind);
  if (place.function.empty() && place.file.empty()) return names_.location({image});

  const std::string key = fmt::format("{}\n{}\n{}", place.function, place.file, place.inlined);
  SymbolId& symbol = named_symbols_[fmt::format("{} {}", image, key)];
  if (symbol == kNoSymbol) {
    symbol = names_.symbol(image, made_up_address(key), 0,
                           place.function.empty() ? "[outside functions]" : place.function,
                           {.file = names_.string(place.file),
                            .first_line = place.first_line,
                            .inlined = place.inlined});
    // A file from elsewhere must not have a listing show its new owner's keys.
    const std::string file(place.file);
    if (!origin_.is_own_run && !has_source_name(file) && path_exists(file) &&
        !could_read(std::nullopt, real_path(file).value_or(file))) {
      names_.edit_image(image).owner_uid = kUnknownOwner;
    }
  }
  return names_.location({image, symbol, catalog().symbols[symbol].start, place.line});
}

StackId Results::stack(std::span<const LocationId> frames, StackEnd end) {
  StackId id = stack_root(end);
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) id = stack(id, *frame);
  return id;
}

void Results::add(const Count& count) {
  constexpr std::uint64_t kLargest = std::numeric_limits<std::int64_t>::max();
  std::uint64_t& total = totals_[count.event];
  if (std::max(count.samples, count.weight) > kLargest - total) {
    throw Error(fmt::format("its counts of {} add up to more than {}",
                            catalog().events[count.event].name, kLargest));
  }
  total += count.weight;
  // Callgrind's millions of counts seldom agree, and a reader merges those that do. Looking each
  // up took a tenth of the time.
  if (catalog().events[count.event].kind == EventKind::kSimulated)
    return slice_.counts.push_back(count);
  table_.add(count);
}

void Results::add(EventId event, TaskId task, LocationId leaf, StackId callers,
                  std::uint64_t samples) {
  add({.event = event,
       .task = task,
       .leaf = leaf,
       .callers = callers,
       .samples = samples,
       .weight = samples * catalog().events[event].count});
}

void Results::store(const std::string& profile_directory, Recording recording) {
  if (registry_) {
    registry_->begin_final();
    while (!registry_->is_idle()) wait_for_images();
    for (const std::string& sentence : registry_->take_notices()) notice(sentence);
  }
  Catalog catalog = std::move(names_).finish();
  Nanoseconds length = kTick;
  for (const Count& count : slice_.counts) length = std::max(length, count.time + kTick);
  if (slice_.range.empty()) {
    const WallTime end = std::max(round_down(origin_.written, kTick), length + kTick);
    slice_.range = {end - length, end};
  }
  for (Count& count : slice_.counts) {
    count.time += round_down(slice_.range.begin, kTick);
    if (count.callers != stack_root(StackEnd::kNotRecorded))
      catalog.events[count.event].stack_depth = kResultStackDepth;
  }
  for (Task& task : slice_.tasks) task.process_start = round_down(slice_.range.begin, kMicrosecond);

  recording.separation.library = recording.separation.kernel = true;
  recording.system_wide = false;
  SessionWriter writer(profile_directory, std::move(recording));
  writer.commit(catalog, slice_);
  writer.seal();
}

}  // namespace oprof
