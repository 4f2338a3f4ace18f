// Finished counts from another tool, on their way into a session. A reader of that tool's format
// (formats.h) fills one, and store() writes it as a recording.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "libop/model/catalog_builder.h"
#include "libop/store/recording.h"

namespace oprof {

class FileImage;
class ImageRegistry;

struct ResultOrigin {
  WallTime written = 0;                 // A binary that has changed since is not the one that ran.
  std::uint32_t owner = kUnknownOwner;  // Who chose the source files that the results name.
  // We ran the tool ourselves, so its paths mean this machine's files.
  bool is_own_run = false;
  std::string image_directory;  // For copies of the binaries. If empty, none is read.
  std::string executable;       // For a format that does not name its own.
  std::string directory;        // Where the tool's file lies.
};

// Code as the tool names it. Whatever is empty or 0 is unknown.
struct NamedPlace {
  std::string_view image;
  std::string_view function;
  std::string_view file;
  std::uint32_t line = 0;
  std::uint32_t first_line = 0;  // Of the function. The first that is given for it counts.
  bool inlined = false;          // It is shown as part of its caller, except by line.
  ImageKind kind = ImageKind::kFile;
};

// A binary that was read as a recorder reads one, so that addresses are enough.
class ResultBinary {
 public:
  ResultBinary(std::shared_ptr<FileImage> file, CatalogBuilder& names);

  // Addresses are link-time ones.
  LocationId location(std::uint64_t address);
  // Of the function that holds it; else the address itself.
  [[nodiscard]] std::uint64_t function_start(std::uint64_t address) const;
  [[nodiscard]] bool starts_function(std::uint64_t address) const;
  [[nodiscard]] std::uint64_t address_of(std::uint64_t file_offset) const;
  // Enters it into the catalog, and has a copy kept.
  ImageId image();
  [[nodiscard]] bool is_used() const { return image_ != kUnmappedImage; }

 private:
  std::shared_ptr<FileImage> file_;
  CatalogBuilder& names_;
  ImageId image_ = kUnmappedImage;
  std::unordered_map<std::uint64_t, LocationId> locations_;
};

class Results {
 public:
  explicit Results(ResultOrigin origin);
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;
  ~Results();

  [[nodiscard]] const ResultOrigin& origin() const { return origin_; }
  [[nodiscard]] const Catalog& catalog() const { return names_.catalog(); }
  [[nodiscard]] const std::vector<Count>& counts() const { return slice_.counts; }
  [[nodiscard]] const std::vector<std::string>& notices() const { return slice_.notices; }
  [[nodiscard]] std::uint64_t total(std::string_view event) const;

  EventId event(const Event& event);
  // `program` is as it was typed, and `file` its executable, where the tool says which that was.
  TaskId task(std::string_view program, std::uint32_t pid = 0, std::uint32_t tid = 0,
              std::string_view file = {});
  // Null if it cannot be read, or cannot be the file that ran.
  ResultBinary* binary(const std::string& path, const std::string& build_id = {});
  LocationId location(const NamedPlace& place);
  StackId stack(StackId callers, LocationId location) { return names_.stack(callers, location); }
  // The frames are innermost first.
  StackId stack(std::span<const LocationId> frames, StackEnd end);
  LabelId label(const Labels& labels) { return names_.label(labels); }

  // `count.time` is counted from the start, in whole ticks. Throws if a total grows too large.
  void add(const Count& count);
  // The same, for an event whose samples all weigh the same.
  void add(EventId event, TaskId task, LocationId leaf, StackId callers, std::uint64_t samples);
  void notice(const std::string& sentence) { add_notice(slice_.notices, sentence); }
  void add_process(Process process) { slice_.processes.push_back(std::move(process)); }
  // Without it, the results end at the time when they were written.
  void set_time(TimeRange range) { slice_.range = range; }

  // Waits for the copies of the binaries, and writes one segment. Nothing may follow it.
  void store(const std::string& profile_directory, Recording recording);

 private:
  ImageId named_image(std::string_view path, ImageKind kind);
  void wait_for_images();

  ResultOrigin origin_;
  CatalogBuilder names_;
  Slice slice_;
  CountTable table_{slice_.tasks, slice_.counts};
  std::vector<std::uint64_t> totals_;  // By event.
  std::unique_ptr<ImageRegistry> registry_;
  std::map<std::string, std::unique_ptr<ResultBinary>, std::less<>> binaries_;
  std::map<std::string, ImageId, std::less<>> named_images_;
  std::unordered_map<std::string, SymbolId> named_symbols_;
};

}  // namespace oprof
