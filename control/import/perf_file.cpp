#include "control/import/perf_file.h"

#include <fmt/format.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

namespace oprof {
namespace {

constexpr std::uint64_t kPipeHeaderBytes = 16;
constexpr std::uint64_t kHeaderBytes = 104;  // Older ones end before the list of features.
constexpr std::uint64_t kLongestHeader = 4096;
constexpr std::uint64_t kSectionBytes = 16;

// The types that are perf's own, and not the kernel's.
enum ToolRecord : std::uint32_t {
  kAttrRecord = 64,
  kTracingDataRecord = 66,
  kBuildIdRecord = 67,
  kTraceRecord = 71,
  kEventUpdateRecord = 78,
  kFeatureRecord = 80,
  kCompressedRecord = 81,
  kPaddedCompressedRecord = 83,
  kFirstSimpleperfRecord = 32768,
};

struct Section {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  [[nodiscard]] std::optional<Bytes> in(Bytes file) const {
    if (size == 0) return Bytes();
    if (offset > file.size() || size > file.size() - offset) return std::nullopt;
    return file.subspan(offset, size);
  }
};

// With the data that follows some types, and which their header does not count.
std::uint64_t whole_size(const perf_event_header& header, ByteReader body) {
  if (header.type == kTracingDataRecord)
    return std::uint64_t{header.size} + body.read<std::uint32_t>();
  if (header.type == kTraceRecord) return header.size + body.read<std::uint64_t>();
  if (header.type >= kFirstSimpleperfRecord)
    return header.size + (std::uint64_t{header.misc} << 16);
  return header.size;
}

// Visits the whole records at the start of `bytes` while `visit` says to go on. Gives their length.
template <typename Visit>
std::size_t split_records(Bytes bytes, Visit visit) {
  std::size_t used = 0;
  while (bytes.size() - used >= sizeof(perf_event_header)) {
    ByteReader in(bytes.subspan(used));
    const auto header = in.read<perf_event_header>();
    const std::uint64_t size = whole_size(header, in);
    if (size < sizeof header || size > bytes.size() - used) break;
    if (!visit(header, bytes.subspan(used, size))) break;
    used += size;
  }
  return used;
}

// One zstd stream runs through all compressed records, and a record may straddle two of them.
class RecordUnpacker {
 public:
  RecordUnpacker() {
    if (!stream_) throw std::bad_alloc();
  }

  // False if the stream is damaged.
  template <typename Visit>
  bool unpack(Bytes packed, Visit visit) {
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    for (bool filled = true; filled || in.pos < in.size;) {
      if (ZSTD_isError(ZSTD_decompressStream(stream_.get(), &out_, &in))) return false;
      filled = out_.pos == out_.size;
      const std::size_t used = split_records(std::span(plain_).first(out_.pos), visit);
      if (filled && used == 0) return false;
      out_.pos -= used;
      std::memmove(plain_.data(), plain_.data() + used, out_.pos);
    }
    return true;
  }

  [[nodiscard]] bool is_within_record() const { return out_.pos != 0; }

 private:
  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> stream_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::vector<std::byte> plain_ = std::vector<std::byte>(std::size_t{1} << 18);
  ZSTD_outBuffer out_{plain_.data(), plain_.size(), 0};
};

}  // namespace

bool PerfFile::has_magic(Bytes bytes) {
  const std::string_view start = text_of(bytes);
  return start.starts_with("PERFILE") || start.starts_with("PERFFILE") ||
         start.starts_with("2ELIFREP");
}

PerfFile::PerfFile(Bytes bytes, std::string name) : bytes_(bytes), name_(std::move(name)) {
  ByteReader in(bytes);
  const std::string_view magic = text_of(in.take(8));
  const auto header_size = in.read<std::uint64_t>();
  if (!in.ok()) throw damaged("its header is cut short");
  if (magic == "2ELIFREP") {
    throw Error(name_ + " comes from a big-endian machine, which oprof does not support",
                "read it with `perf report`");
  }
  if ((magic != "PERFILE2" && magic != "PERFFILE") || header_size > kLongestHeader) {
    throw Error(name_ + " is in a newer version of perf's format, or is damaged", "upgrade oprof");
  }
  header_size == kPipeHeaderBytes ? read_pipe_header() : read_file_header(in, header_size);
  if (events_.empty()) throw damaged("it describes no events");
  name_events();
}

Error PerfFile::damaged(std::string_view detail) const {
  return Error(fmt::format("{} is damaged or truncated: {}", name_, detail),
               "copy it again, or record it again");
}

void PerfFile::add_event(Bytes attr, Bytes ids) {
  PerfEventEntry& event = events_.emplace_back();
  std::memcpy(&event.attr, attr.data(), std::min(attr.size(), sizeof event.attr));
  for (ByteReader in(ids); in.remaining() >= sizeof(std::uint64_t);) {
    event.ids.push_back(in.read<std::uint64_t>());
  }
}

void PerfFile::read_file_header(ByteReader& in, std::uint64_t header_size) {
  const auto entry_size = in.read<std::uint64_t>();
  const std::optional<Bytes> table = in.read<Section>().in(bytes_);
  const auto data = in.read<Section>();
  in.skip(kSectionBytes);
  using FeatureSet = std::array<std::uint64_t, 4>;
  const auto present = header_size >= kHeaderBytes ? in.read<FeatureSet>() : FeatureSet{};
  if (!in.ok() || !table || data.offset > bytes_.size()) throw damaged("its header is cut short");
  if (entry_size < PERF_ATTR_SIZE_VER0 + kSectionBytes || table->size() % entry_size != 0) {
    throw damaged("its table of events is malformed");
  }
  for (ByteReader entries(*table); !entries.at_end();) {
    const Bytes attr = entries.take(entry_size - kSectionBytes);
    add_event(attr, entries.read<Section>().in(bytes_).value_or(Bytes()));
  }

  // perf writes the size of the records, and the features behind them, only as it ends.
  const std::optional<Bytes> records = data.size != 0 ? data.in(bytes_) : std::nullopt;
  parts_.push_back(records.value_or(bytes_.subspan(data.offset)));
  if (!records) {
    damage_ = data.size == 0 ? "perf had not finished writing it"
                             : fmt::format("it is cut off, with {} of its {} bytes of records",
                                           parts_[0].size(), data.size);
    return;
  }
  in.seek(data.offset + data.size);
  for (unsigned feature = 0; feature < 256; ++feature) {
    if ((present[feature / 64] >> (feature % 64) & 1) == 0) continue;
    const std::optional<Bytes> content = in.read<Section>().in(bytes_);
    if (content && in.ok()) {
      features_.read(feature, *content);
    } else {
      damage_ = "it is cut off after its records, in the description of the machine and the events";
    }
  }
}

// What a file has in its header comes as records here.
void PerfFile::read_pipe_header() {
  parts_.push_back(bytes_.subspan(kPipeHeaderBytes));
  std::vector<PerfFeatures::EventName> renamed;
  split_records(parts_[0], [&](const perf_event_header& header, Bytes record) {
    ByteReader in(record.subspan(sizeof header));
    if (header.type == kAttrRecord) {
      const std::uint64_t size = ByteReader(in).read<std::uint64_t>() >> 32;
      const Bytes attr = in.take(std::max<std::uint64_t>(size, PERF_ATTR_SIZE_VER0));
      if (in.ok()) add_event(attr, in.take(in.remaining()));
    } else if (header.type == kFeatureRecord) {
      const auto feature = in.read<std::uint64_t>();
      features_.read(feature, in.take(in.remaining()));
    } else if (header.type == kBuildIdRecord) {
      features_.read_build_ids(record);
    } else if (header.type == kTracingDataRecord) {
      features_.tracing_data = text_of(record);
    } else if (constexpr std::uint64_t kName = 2;
               header.type == kEventUpdateRecord && in.read<std::uint64_t>() == kName) {
      const auto id = in.read<std::uint64_t>();
      renamed.push_back({std::string(in.c_string()), id});
    }
    features_.has_processor_trace |= header.type == kTraceRecord;
    return true;
  });
  features_.event_names.insert(features_.event_names.end(), renamed.begin(), renamed.end());
}

void PerfFile::name_events() {
  for (std::size_t index = 0; index < features_.event_names.size(); ++index) {
    const PerfFeatures::EventName& given = features_.event_names[index];
    const auto event = std::ranges::find_if(events_, [&](const PerfEventEntry& entry) {
      return given.id && std::ranges::count(entry.ids, *given.id) != 0;
    });
    if (event != events_.end()) {
      event->name = given.name;
    } else if (index < events_.size()) {
      events_[index].name = given.name;
    }
  }
}

std::string PerfFile::for_each_record(const RecordVisitor& visit) const {
  std::string damage = damage_;
  std::vector<std::uint64_t> aligned;
  const auto deliver = [&](const perf_event_header& header, Bytes record) {
    if (header.type == PERF_RECORD_SAMPLE &&
        reinterpret_cast<std::uintptr_t>(record.data()) % 8 != 0) {
      aligned.resize((record.size() + 7) / 8);
      std::memcpy(aligned.data(), record.data(), record.size());
      record = std::as_bytes(std::span(aligned)).first(record.size());
    }
    // Rounds order the records of one file only.
    if (header.type != kFinishedRoundRecord || parts_.size() == 1) visit(header, record);
    return true;
  };
  for (const Bytes part : parts_) {
    RecordUnpacker unpacker;
    const std::size_t used =
        split_records(part, [&](const perf_event_header& header, Bytes record) {
          ByteReader body(record.subspan(sizeof header));
          if (header.type == kCompressedRecord)
            return unpacker.unpack(body.take(body.remaining()), deliver);
          if (header.type != kPaddedCompressedRecord) return deliver(header, record);
          const Bytes packed = body.take(body.read<std::uint64_t>());
          return body.ok() && unpacker.unpack(packed, deliver);
        });
    if (!damage.empty()) continue;
    if (used != part.size()) {
      damage =
          fmt::format("its records are cut off or damaged after {} of {} bytes", used, part.size());
    } else if (unpacker.is_within_record()) {
      damage = "its last compressed record is cut off";
    }
  }
  return damage;
}

}  // namespace oprof
