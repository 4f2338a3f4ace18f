// pprof's profile.proto, compressed with gzip. The field numbers are those of that schema.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <unordered_map>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/load.h"
#include "report/opreport/proto_message.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

class GzipStream {
 public:
  explicit GzipStream(ReportOutput& out) : out_(out) {
    constexpr int kGzipWindow = 15 + 16;
    if (deflateInit2(&stream_, 3, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream() { deflateEnd(&stream_); }

  void write(std::string_view data, int flush = Z_NO_FLUSH) {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(data.data()));
    stream_.avail_in = static_cast<uInt>(data.size());
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(block_.data());
      stream_.avail_out = static_cast<uInt>(block_.size());
      deflate(&stream_, flush);
      out_.write({block_.data(), block_.size() - stream_.avail_out});
    } while (stream_.avail_out == 0);
  }
  void finish() { write({}, Z_FINISH); }

 private:
  ReportOutput& out_;
  z_stream stream_{};
  std::array<char, 16 << 10> block_{};
};

// As in Go's own heap profiles, whose types pprof has options for. Empty for other events.
const char* heap_type(EventKind kind) {
  if (kind == EventKind::kHeapAllocated) return "alloc";
  return kind == EventKind::kHeapLive ? "inuse" : kind == EventKind::kHeapPeak ? "peak" : "";
}

// A message's fields may come in any order, so each table entry is written when first needed.
class PprofWriter {
 public:
  PprofWriter(const Report& report, ReportOutput& out)
      : report_(report),
        profile_(report.profile),
        gzip_(out),
        written_locations_(profile_.locations.size() + 1),
        written_mappings_(profile_.images.size()) {
    string_id("");
    const std::size_t columns = report.columns.size();
    for (std::size_t column = columns; columns > 1 && column-- > 0;) {
      if (report.event(column).measures_cpu_time()) cpu_column_ = column;
    }
  }

  void write() {
    write_sample_types();
    // pprof takes the first mapping for the program.
    const auto heaviest = std::ranges::max_element(profile_.counts, {}, &Count::weight);
    if (heaviest != profile_.counts.end()) mapping_id(profile_.tasks[heaviest->task].application);
    for (const Count& count : profile_.counts) write_sample(count);
    for (const std::string& line : export_comments(profile_)) {
      gzip_.write(ProtoMessage().number(kCommentField, string_id(line)).encoded());
    }
    const TimeRange range = profile_.range();
    gzip_.write(ProtoMessage()
                    .number(kTimeField, range.begin)
                    .number(kDurationField, covered_time(profile_, range))
                    .encoded());
    gzip_.finish();
  }

 private:
  enum : int {
    kSampleTypeField = 1,
    kSampleField,
    kMappingField,
    kLocationField,
    kFunctionField,
    kStringField,
    kTimeField = 9,
    kDurationField,
    kPeriodTypeField,
    kPeriodField,
    kCommentField,
    kDefaultTypeField,
  };

  void emit(int field, const ProtoMessage& message) {
    gzip_.write(ProtoMessage().message(field, message).encoded());
  }

  std::uint64_t string_id(std::string_view text) {
    const auto [at, fresh] = strings_.try_emplace(printable(text), strings_.size());
    if (fresh) gzip_.write(ProtoMessage().bytes(kStringField, at->first).encoded());
    return at->second;
  }

  void write_sample_types() {
    for (std::size_t column = 0; column < report_.columns.size(); ++column) {
      const Event& event = report_.event(column);
      const std::string counted(report_.scale(column).sample_name);
      const std::string heap = heap_type(event.kind);
      const std::uint64_t samples =
          string_id(!heap.empty()                 ? heap + "_objects"
                    : report_.columns.size() == 1 ? counted
                                                  : event.name + "_" + counted);
      const std::uint64_t weight = string_id(heap.empty() ? event.name : heap + "_space");
      const std::uint64_t count = string_id("count");
      const std::uint64_t unit =
          event.measure.unit == Unit::kEvents ? count : string_id(event.unit());
      emit(kSampleTypeField, ProtoMessage().number(1, samples).number(2, count));
      emit(kSampleTypeField, ProtoMessage().number(1, weight).number(2, unit));
      if (column != 0) continue;
      emit(kPeriodTypeField, ProtoMessage().number(1, weight).number(2, unit));
      gzip_.write(ProtoMessage()
                      .number(kPeriodField, report_.scale(0).period())
                      .number(kDefaultTypeField, weight)
                      .encoded());
    }
    if (cpu_column_) {
      emit(kSampleTypeField,
           ProtoMessage().number(1, string_id("cpu")).number(2, string_id("nanoseconds")));
    }
  }

  void write_sample(const Count& count) {
    ProtoMessage frames;
    frames.varint(location_id(count.leaf));
    const StackEnd end = profile_.walk(
        count.callers, [&](LocationId caller) { frames.varint(location_id(caller)); });
    if (is_truncated(end)) frames.varint(truncated_location_id());
    ProtoMessage values;
    for (std::size_t column = 0; column < report_.columns.size(); ++column) {
      const Tally cell = column == report_.columns.of(count) ? Tally::of(count) : Tally{};
      values.varint(cell.samples).varint(cell.weight);
    }
    if (cpu_column_) values.varint(cpu_column_ == report_.columns.of(count) ? count.weight : 0);
    const std::string& comm = profile_.strings[profile_.tasks[count.task].comm];
    ProtoMessage sample;
    sample.message(1, frames).message(2, values).message(3, label("comm", comm));
    if (report_.groups.active() && report_.groups.by() != GroupBy::kComm) {
      sample.message(3,
                     label(report_.groups.title(), report_.groups.name(report_.groups.of(count))));
    }
    emit(kSampleField, sample);
  }

  ProtoMessage label(std::string_view key, std::string_view value) {
    return ProtoMessage().number(1, string_id(key)).number(2, string_id(value));
  }

  std::uint64_t mapping_id(ImageId id) {
    if (!written_mappings_[id]) {
      written_mappings_[id] = true;
      const Image& image = profile_.images[id];
      // Fields 7 to 9 say that names, files and lines are given, so that pprof looks none up.
      emit(kMappingField, ProtoMessage()
                              .number(1, id + 1)
                              .number(3, ~std::uint64_t{0})
                              .number(5, string_id(image.path))
                              .number(6, string_id(image.build_id))
                              .number(7, 1)
                              .number(8, 1)
                              .number(9, 1));
    }
    return id + 1;
  }

  std::uint64_t location_id(LocationId id) {
    if (!written_locations_[id]) {
      written_locations_[id] = true;
      const Location& location = profile_.locations[id];
      const SourceFrame frame = report_.sources.frame_in_function(id);
      const std::uint64_t function = function_id(report_.functions.at(id), frame);
      emit(kLocationField,
           ProtoMessage()
               .number(1, id + 1)
               .number(2, mapping_id(location.image))
               .number(3, location.address)
               .message(4, ProtoMessage().number(1, function).number(2, frame.position.line)));
    }
    return id + 1;
  }

  std::uint64_t truncated_location_id() {
    const std::size_t id = written_locations_.size();
    if (!written_locations_.back()) {
      written_locations_.back() = true;
      const std::uint64_t function = function_id(kTruncatedFunction, {});
      emit(kLocationField,
           ProtoMessage().number(1, id).message(4, ProtoMessage().number(1, function)));
    }
    return id;
  }

  // Older Go compilers declare no line, but a function's first instruction is on it.
  [[nodiscard]] std::uint32_t first_line(FunctionId function, const SourceFrame& frame) const {
    const bool only_inlined = report_.functions.symbol(function).size == 0;
    return frame.first_line != 0 || only_inlined ? frame.first_line
                                                 : report_.function_line(function).line;
  }

  std::uint64_t function_id(FunctionId function, const SourceFrame& frame) {
    const std::string_view file = frame.position.file;
    const auto [at, fresh] = functions_.try_emplace({function, file}, functions_.size() + 1);
    if (fresh) {
      emit(kFunctionField, ProtoMessage()
                               .number(1, at->second)
                               .number(2, string_id(report_.functions.name(function)))
                               .number(3, string_id(report_.functions.symbol(function).name))
                               .number(4, string_id(file))
                               .number(5, first_line(function, frame)));
    }
    return at->second;
  }

  const Report& report_;
  const Profile& profile_;
  GzipStream gzip_;
  // Go's compiler takes only "samples" or "cpu", so beside other events a timer has that name too.
  std::optional<std::size_t> cpu_column_;
  std::unordered_map<std::string, std::uint64_t> strings_;
  std::map<std::pair<FunctionId, std::string_view>, std::uint64_t> functions_;
  std::vector<bool> written_locations_;  // The last is the one above truncated stacks.
  std::vector<bool> written_mappings_;
};

}  // namespace

void write_pprof(const Report& report, ReportOutput& out) { PprofWriter(report, out).write(); }

}  // namespace oprof
