#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "daemon/binaries/address_space.h"
#include "daemon/binaries/copy_backlog.h"
#include "daemon/binaries/file_finder.h"
#include "daemon/binaries/image_cache.h"
#include "daemon/binaries/sampled_parts.h"
#include "daemon/code/code_image.h"
#include "daemon/code/image_workers.h"
#include "daemon/parser/parsed_binary.h"

namespace oprof {

// How much of a binary has been read, or has been given up on.
enum class Loaded : std::uint8_t { kNothing, kNames, kRules };

class FileImage;

// Whether it lies where package managers put programs. They rename over a file, and so never
// change one that is open.
bool is_installed_path(std::string_view path);

struct FileTools {
  ImageWorkers& workers;
  FileFinder finder;
  ImageCache cache;
  CopyBacklog unkept;
  std::atomic<bool> stacks_wanted = false;  // So that no binary is read twice.
  // Hears of each binary with runtime symbols, once it has its names. It must not block.
  std::function<void(FileImage&)> on_runtime;
};

// One version of a binary. It is read when first needed, and its file is held while it is mapped.
class FileImage final : public CodeImage, public std::enable_shared_from_this<FileImage> {
 public:
  FileImage(FileTools& tools, ImageKind kind, FileSighting sighting, const FoundFile& file);

  // Itself, unless reading failed for a reason that may have passed, and another try is due.
  FileImage& latest() { return retry_at_.load(std::memory_order_acquire) == 0 ? *this : retry(); }

  [[nodiscard]] bool has(Loaded level) const {
    return loaded_.load(std::memory_order_acquire) >= level;
  }
  // Starts on it. `pid` has it mapped from `start` to `end`, should it have to be found again.
  void load(Loaded level, std::uint32_t pid, std::uint64_t start, std::uint64_t end);
  // Starts on it before any sample asks, for fear that it changes.
  void load_early();
  // Null if it could not be read that far.
  [[nodiscard]] const ParsedBinary* parsed(Loaded level = Loaded::kNames) const {
    return (level == Loaded::kRules ? with_rules_ : with_names_).load(std::memory_order_acquire);
  }
  // These three are for once it has its names.
  [[nodiscard]] ImageFault fault() const { return description_.fault; }
  // Whether it is ELF, or a zip file that may hold some.
  [[nodiscard]] bool is_binary() const { return is_binary_; }
  // The binary inside this file that has code at that offset, or null. While one has yet to be
  // read it may be the answer, so it is given: load it, and ask again.
  FileImage* member_at(std::uint64_t offset, const Mapping& mapping);

  std::shared_ptr<CodeImage> hold() override { return shared_from_this(); }
  [[nodiscard]] Image describe() const override { return description_; }
  [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t address,
                                                     Nanoseconds time) const override;
  [[nodiscard]] std::optional<NamedCode> extent_at(std::uint64_t address) const override;
  void keep() override;
  void keep_code_at(std::uint64_t address) override;
  // For an entry of the backlog. Can hang.
  void keep_copy(std::vector<std::uint64_t> addresses);

  // Can hang. Fails if the file has gone or changed.
  UniqueFd open();
  // Can hang. For those who cannot wait for a sample to have it read. Null if it cannot be.
  std::unique_ptr<ParsedBinary> read_runtime_symbols();
  // Strictly: not even renamed since it was found. This asks no server.
  [[nodiscard]] bool is_held_and_untouched() const;
  [[nodiscard]] const struct stat& status() const { return status_; }
  [[nodiscard]] dev_t device() const { return status_.st_dev; }
  // Gives the one that it held before.
  std::shared_ptr<const UniqueFd> exchange_handle(std::shared_ptr<const UniqueFd> handle);
  [[nodiscard]] std::size_t footprint() const;

 private:
  FileImage& retry();
  FileImage& successor();                              // With the lock held.
  std::shared_ptr<FileImage> another_reading() const;  // Likewise.
  [[nodiscard]] bool is_kept_whole() const;
  void put_in_backlog(std::optional<std::uint64_t> address);
  FileRanges keep_ranges(std::vector<FileRanges> sets);
  void keep_parts(SampledParts sampled);
  void take_names(const ParsedBinary& parsed);
  void start_reading(Loaded level);
  void read(Loaded level);
  void finish(Loaded level, ParseOutcome outcome, bool is_binary = true);
  [[nodiscard]] bool unchanged(int fd) const;

  FileTools& tools_;
  const struct stat status_;
  const std::string path_;
  const bool is_fresh_;
  const bool may_be_overwritten_;
  std::string link_;  // What /proc called the file when it was found.
  // For a binary inside another file: that file, and the offset and mapping that it was sought for.
  std::weak_ptr<FileImage> outer_;
  std::uint64_t member_at_ = 0;
  AddressRange sought_offsets_;
  std::atomic<bool> copy_was_refused_ = false;
  std::atomic<Loaded> loaded_ = Loaded::kNothing;
  std::atomic<bool> loading_ = false;
  std::atomic<Nanoseconds> retry_at_ = 0;
  std::atomic<const ParsedBinary*> with_names_ = nullptr;
  std::atomic<const ParsedBinary*> with_rules_ = nullptr;
  // These two are fixed before `loaded_` first rises.
  Image description_;
  bool is_binary_ = true;

  mutable std::mutex mutex_;
  FileSighting sighting_;
  std::shared_ptr<const UniqueFd> handle_;
  std::vector<std::unique_ptr<ParsedBinary>> parsed_;
  Nanoseconds retry_delay_ = 2 * kSecond;
  std::shared_ptr<FileImage> successor_;
  std::vector<std::shared_ptr<FileImage>> members_;
};

}  // namespace oprof
