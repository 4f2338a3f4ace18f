// pprof's profile.proto. The field numbers are those of that schema.
#include <algorithm>
#include <array>
#include <cctype>
#include <tuple>

#include "control/results/formats.h"
#include "control/results/result_events.h"
#include "control/results/text_lines.h"

namespace oprof {
namespace {

Error damaged_pprof(std::string_view sign) {
  return Error(fmt::format("it is cut off or damaged, or is something else: {}", sign),
               kWriteItAgain);
}

// One message of protobuf's wire format, by field.
class ProtoFields {
 public:
  explicit ProtoFields(Bytes message) {
    enum : std::uint8_t { kVarint, kFixed64, kDelimited, kFixed32 = 5 };
    ByteReader reader(message);
    while (!reader.at_end()) {
      const std::uint64_t tag = reader.uleb128();
      const std::size_t start = reader.position();
      const std::uint64_t type = tag & 7;
      if (type == kVarint) {
        reader.uleb128();
        fields_.emplace_back(tag >> 3, message.subspan(start, reader.position() - start));
      } else if (type == kDelimited) {
        fields_.emplace_back(tag >> 3, reader.take(reader.uleb128()));
      } else {
        type == kFixed64 || type == kFixed32 ? reader.skip(type == kFixed64 ? 8 : 4)
                                             : reader.fail();
      }
    }
    if (!reader.ok()) throw damaged_pprof("a field does not end");
  }

  [[nodiscard]] std::vector<Bytes> all(std::uint64_t field) const {
    std::vector<Bytes> values;
    for (const auto& [number, value] : fields_) {
      if (number == field) values.push_back(value);
    }
    return values;
  }
  // Packed or not.
  [[nodiscard]] std::vector<std::uint64_t> numbers(std::uint64_t field) const {
    std::vector<std::uint64_t> values;
    for (const Bytes packed : all(field)) {
      for (ByteReader reader(packed); !reader.at_end();) values.push_back(reader.uleb128());
    }
    return values;
  }
  [[nodiscard]] std::uint64_t number(std::uint64_t field) const {
    const std::vector<std::uint64_t> values = numbers(field);
    return values.empty() ? 0 : values.back();
  }

 private:
  std::vector<std::pair<std::uint64_t, Bytes>> fields_;
};

class PprofReader {
 public:
  PprofReader(Bytes bytes, Results& results)
      : profile_(bytes),
        results_(results),
        strings_(profile_.all(kStrings)),
        mappings_(by_id(kMappings)),
        functions_(by_id(kFunctions)) {}

  void read() {
    if (strings_.empty() || !strings_[0].empty()) throw damaged_pprof("it has no table of strings");
    // The format has no end mark, but its strings mostly come last.
    for (const auto& [id, mapping] : mappings_)
      std::ignore = text(std::max(mapping.number(5), mapping.number(6)));
    for (const auto& [id, function] : functions_)
      std::ignore = text(std::max(function.number(2), function.number(4)));
    read_columns();
    for (const Bytes bytes : profile_.all(kLocations)) {
      const ProtoFields location(bytes);
      frames_[location.number(1)] = frames_of(location);
    }
    const std::vector<Bytes> mappings = profile_.all(kMappings);
    if (!mappings.empty()) program_ = text(ProtoFields(mappings[0]).number(5));
    for (const Bytes sample : profile_.all(kSamples)) read_sample(ProtoFields(sample));

    constexpr std::uint64_t kLatest = std::uint64_t{1} << 62;
    const std::uint64_t start = profile_.number(kStart);
    const std::uint64_t length = std::clamp<std::uint64_t>(profile_.number(kLength), kTick, kDay);
    if (start >= kDay && start < kLatest)
      results_.set_time({static_cast<WallTime>(start), static_cast<WallTime>(start + length)});
  }

 private:
  enum : std::uint8_t {
    kSampleTypes = 1,
    kSamples,
    kMappings,
    kLocations,
    kFunctions,
    kStrings,
    kStart = 9,
    kLength,
    kPeriod = 12,
  };
  // Two of pprof's values may make one event: "alloc_objects" and "alloc_space".
  struct Column {
    EventId event = 0;
    std::optional<std::size_t> samples;
    std::size_t weight = 0;
    std::uint64_t factor = 1;
  };
  using Table = std::unordered_map<std::uint64_t, ProtoFields>;

  [[nodiscard]] Table by_id(std::uint64_t field) const {
    Table table;
    for (const Bytes bytes : profile_.all(field)) {
      const ProtoFields row(bytes);
      table.emplace(row.number(1), row);
    }
    return table;
  }
  template <typename Map>
  static const auto& row(const Map& table, std::uint64_t id) {
    const auto found = table.find(id);
    if (found == table.end()) throw damaged_pprof("it refers to a row that it lacks");
    return found->second;
  }
  [[nodiscard]] std::string_view text(std::uint64_t index) const {
    if (index >= strings_.size()) throw damaged_pprof("it refers to a string that it lacks");
    return text_of(strings_[index]);
  }

  [[nodiscard]] Event event_of(std::string name, Unit unit, std::uint64_t factor) const {
    for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    if (unit == Unit::kNanoseconds && (name == "CPU" || name == "TIMER"))
      return imported_timer(std::max<std::uint64_t>(profile_.number(kPeriod) * factor, 1));
    if (unit == Unit::kBytes && name == "ALLOC_SPACE")
      return imported_heap_event(EventKind::kHeapAllocated);
    if (unit == Unit::kBytes && name == "INUSE_SPACE")
      return imported_heap_event(EventKind::kHeapLive);
    return imported_event(std::move(name), unit);
  }

  void read_columns() {
    constexpr std::array<std::string_view, 4> kTimes = {"nanoseconds", "microseconds",
                                                        "milliseconds", "seconds"};
    constexpr std::size_t kMostValues = 256;
    std::vector<std::pair<std::string_view, std::string_view>> types;
    for (const Bytes bytes : profile_.all(kSampleTypes)) {
      const ProtoFields type(bytes);
      types.emplace_back(text(type.number(1)), text(type.number(2)));
    }
    values_ = types.size();
    if (values_ > kMostValues) throw damaged_pprof("it has hundreds of sample types");
    for (std::size_t at = 0; at < types.size(); ++at) {
      Column column;
      if (at + 1 < types.size() && types[at].second == "count" &&
          (types[at + 1].second != "count" || types[at].first.ends_with("samples"))) {
        column.samples = at++;
      }
      column.weight = at;
      const auto [name, unit] = types[at];
      const auto* const time = std::ranges::find(kTimes, unit);
      const bool is_time = time != kTimes.end();
      for (const auto* finer = kTimes.begin(); is_time && finer != time; ++finer)
        column.factor *= 1000;
      const Unit measured = is_time           ? Unit::kNanoseconds
                            : unit == "bytes" ? Unit::kBytes
                                              : Unit::kEvents;
      column.event = results_.event(event_of(std::string(name), measured, column.factor));
      columns_.push_back(column);
    }
  }

  // Innermost first. As in pprof's own reports, an inlined function has a frame.
  std::vector<LocationId> frames_of(const ProtoFields& location) {
    const ProtoFields no_mapping({});
    const ProtoFields& mapping =
        location.number(2) == 0 ? no_mapping : row(mappings_, location.number(2));
    const std::string image(text(mapping.number(5)));
    std::vector<LocationId> frames;
    for (const Bytes bytes : location.all(4)) {
      const ProtoFields line(bytes);
      const ProtoFields& function = row(functions_, line.number(1));
      const std::string_view name = text(function.number(2));
      frames.push_back(
          results_.location({.image = image,
                             .function = name.empty() ? text(function.number(3)) : name,
                             .file = text(function.number(4)),
                             .line = static_cast<std::uint32_t>(line.number(2)),
                             .first_line = static_cast<std::uint32_t>(function.number(5))}));
    }
    if (!frames.empty()) return frames;
    // It has only an address, which means something in that very build alone.
    const std::string build_id(text(mapping.number(6)));
    ResultBinary* binary = build_id.empty() ? nullptr : results_.binary(image, build_id);
    if (binary == nullptr) return {results_.location({.image = image})};
    const std::uint64_t offset = location.number(3) - mapping.number(2) + mapping.number(4);
    return {binary->location(binary->address_of(offset))};
  }

  void read_sample(const ProtoFields& sample) {
    std::vector<LocationId> frames;
    for (const std::uint64_t id : sample.numbers(1)) {
      const std::vector<LocationId>& more = row(frames_, id);
      frames.insert(frames.end(), more.begin(), more.end());
    }
    if (frames.empty()) frames.push_back(kUnmappedLocation);
    const std::vector<std::uint64_t> values = sample.numbers(2);
    if (values.size() != values_) throw damaged_pprof("a sample has the wrong number of values");
    if (std::ranges::any_of(values, [](std::uint64_t value) { return value > INT64_MAX; })) {
      throw Error("it has negative values, as a difference of two profiles does",
                  "import each profile into a session of its own, and compare those");
    }
    Count count{.task = results_.task(program_),
                .leaf = frames[0],
                .callers = results_.stack(std::span(frames).subspan(1), StackEnd::kWhole)};
    for (const Column& column : columns_) {
      count.event = column.event;
      if (__builtin_mul_overflow(values[column.weight], column.factor, &count.weight))
        throw damaged_pprof("a value is too large");
      const Event& event = results_.catalog().events[column.event];
      count.samples = column.samples ? values[*column.samples] : count.weight / event.count;
      if (!column.samples && !event.measure.sampled && event.measure.unit != Unit::kEvents)
        count.samples = 0;
      if (count.samples != 0 || count.weight != 0) results_.add(count);
    }
  }

  const ProtoFields profile_;
  Results& results_;
  const std::vector<Bytes> strings_;
  const Table mappings_;
  const Table functions_;
  std::unordered_map<std::uint64_t, std::vector<LocationId>> frames_;
  std::vector<Column> columns_;
  std::size_t values_ = 0;
  std::string_view program_;
};

}  // namespace

void read_pprof(std::string_view bytes, Results& results) {
  PprofReader(bytes_of(bytes), results).read();
}

}  // namespace oprof
