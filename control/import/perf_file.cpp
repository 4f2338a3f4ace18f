#include "control/import/perf_file.h"

#include <fmt/format.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>

namespace oprof {
namespace {

constexpr std::uint64_t kHeaderBytes = 104;
constexpr std::uint64_t kPipeHeaderBytes = 16;
constexpr std::uint64_t kSectionBytes = 16;

enum Feature : unsigned {
  kBuildIds = 2,
  kHostName = 3,
  kKernelRelease = 4,
  kArchitecture = 6,
  kCpuCount = 7,
  kCpuModel = 8,
  kCommandLine = 11,
  kEventNames = 12,
  kProcessorTrace = 18,
  kCountsOnly = 19,
  kDirectoryFormat = 24,
  kClockData = 29,
};

constexpr std::uint32_t kCompressedRecord = 81;
constexpr std::uint32_t kPaddedCompressedRecord = 83;
constexpr std::uint16_t kBuildIdHasSize = 1 << 15;

std::string up_to_nul(Bytes bytes) {
  const std::string_view text = text_of(bytes);
  return std::string(text.substr(0, text.find('\0')));
}

std::string padded_string(ByteReader& in) { return up_to_nul(in.take(in.read<std::uint32_t>())); }

}  // namespace

bool PerfFile::has_magic(Bytes bytes) {
  const std::string_view start = text_of(bytes);
  return start.starts_with("PERFILE") || start.starts_with("PERFFILE") ||
         start.starts_with("2ELIFREP");
}

PerfFile::PerfFile(Bytes bytes, std::string name) : bytes_(bytes), name_(std::move(name)) {
  ByteReader in(bytes);
  if (text_of(in.take(8)) != "PERFILE2") {
    throw Error(name_ + " is in an older, a newer or a big-endian version of perf's format",
                "record it with a perf from Linux 3.0 or later on a little-endian machine, or "
                "upgrade oprof");
  }
  const auto header_size = in.read<std::uint64_t>();
  if (header_size == kPipeHeaderBytes) {
    throw Error(name_ + " was written to a pipe, and lacks the header that we need",
                "record to a file, with `perf record -o FILE`");
  }
  if (header_size > kHeaderBytes) {
    throw Error(name_ + " has a header from a newer perf, or is damaged", "upgrade oprof");
  }
  const auto entry_size = in.read<std::uint64_t>();
  const Bytes event_table = section(in);
  data_ = section(in);
  in.skip(kSectionBytes);
  const auto features = in.read<std::array<std::uint64_t, 4>>();
  if (!in.ok() || header_size != kHeaderBytes) throw damaged("its header is cut short");
  if (data_.empty()) throw damaged("it holds no records, as when perf is killed before it ends");
  read_events(event_table, entry_size);

  in.seek(data_.data() + data_.size() - bytes.data());
  for (unsigned feature = 0; feature < 256; ++feature) {
    if ((features[feature / 64] >> (feature % 64) & 1) != 0) {
      read_feature(feature, ByteReader(section(in)));
    }
  }
}

Error PerfFile::damaged(std::string_view detail) const {
  return Error(fmt::format("{} is damaged or truncated: {}", name_, detail),
               "copy it again, or record it again");
}

Bytes PerfFile::section(ByteReader& descriptor) const {
  ByteReader file(bytes_);
  file.seek(descriptor.read<std::uint64_t>());
  const Bytes bytes = file.take(descriptor.read<std::uint64_t>());
  if (!descriptor.ok() || !file.ok()) throw damaged("a section lies past its end");
  return bytes;
}

void PerfFile::read_events(Bytes table, std::uint64_t entry_size) {
  if (entry_size < PERF_ATTR_SIZE_VER0 + kSectionBytes || table.empty() ||
      table.size() % entry_size != 0) {
    throw damaged("its table of events is malformed");
  }
  for (ByteReader in(table); !in.at_end();) {
    PerfEventEntry& event = events_.emplace_back();
    const Bytes attr = in.take(entry_size - kSectionBytes);
    std::memcpy(&event.attr, attr.data(), std::min(attr.size(), sizeof event.attr));
    for (ByteReader ids(section(in)); ids.remaining() >= sizeof(std::uint64_t);) {
      event.ids.push_back(ids.read<std::uint64_t>());
    }
  }
}

void PerfFile::read_feature(unsigned feature, ByteReader in) {
  switch (feature) {
    case kBuildIds:
      read_build_ids(in);
      break;
    case kHostName:
      host_.name = padded_string(in);
      break;
    case kKernelRelease:
      host_.kernel_release = padded_string(in);
      break;
    case kArchitecture:
      host_.architecture = padded_string(in);
      break;
    case kCpuCount:
      in.skip(sizeof(std::uint32_t));  // Those that exist; then those online.
      host_.cpu_count = in.read<std::uint32_t>();
      break;
    case kCpuModel:
      host_.cpu_model = padded_string(in);
      break;
    case kCommandLine:
      for (auto words = in.read<std::uint32_t>(); words > 0 && in.ok(); --words) {
        command_line_.push_back(padded_string(in));
      }
      break;
    case kEventNames:
      read_event_names(in);
      break;
    case kClockData: {
      in.skip(2 * sizeof(std::uint32_t));  // Its version, and which clock.
      const auto wall = in.read<std::uint64_t>();
      clock_offset_ = static_cast<WallTime>(wall - in.read<std::uint64_t>());
      break;
    }
    case kProcessorTrace:
    case kCountsOnly:
    case kDirectoryFormat:
      throw Error(name_ + " comes from perf stat, a processor trace or perf record --threads",
                  "import the output of a plain `perf record`");
    default:
      break;
  }
  if (!in.ok()) throw damaged("its description of the machine is cut short");
}

void PerfFile::read_build_ids(ByteReader& in) {
  constexpr std::size_t kLongestId = 20;
  while (!in.at_end()) {
    const auto header = in.read<perf_event_header>();
    ByteReader entry(in.take(header.size - sizeof header));
    entry.skip(sizeof(pid_t));
    const std::string_view id = text_of(entry.take(kLongestId + 4));
    if (!entry.ok()) return in.fail();
    const std::size_t size = (header.misc & kBuildIdHasSize) != 0 ? id[kLongestId] : kLongestId;
    build_ids_[up_to_nul(entry.take(entry.remaining()))] = id.substr(0, std::min(size, kLongestId));
  }
}

void PerfFile::read_event_names(ByteReader& in) {
  const auto count = in.read<std::uint32_t>();
  const auto attr_size = in.read<std::uint32_t>();
  for (std::size_t i = 0; i < std::min<std::size_t>(count, events_.size()); ++i) {
    in.skip(attr_size);
    const auto ids = in.read<std::uint32_t>();
    events_[i].name = padded_string(in);
    in.skip(std::uint64_t{ids} * sizeof(std::uint64_t));
  }
}

std::size_t PerfFile::split_records(Bytes bytes, const RecordVisitor& visit) const {
  std::size_t used = 0;
  while (bytes.size() - used >= sizeof(perf_event_header)) {
    const auto header = ByteReader(bytes.subspan(used)).read<perf_event_header>();
    if (header.size < sizeof header) throw damaged("a record has no size");
    if (header.size > bytes.size() - used) break;
    visit(header, bytes.subspan(used, header.size));
    used += header.size;
  }
  return used;
}

void PerfFile::for_each_record(const RecordVisitor& visit) const {
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> stream(ZSTD_createDCtx(),
                                                                       ZSTD_freeDCtx);
  if (!stream) throw std::bad_alloc();
  // One zstd stream runs through all compressed records, and a record may straddle two of them.
  std::vector<std::byte> plain(std::size_t{1} << 18);
  ZSTD_outBuffer out{plain.data(), plain.size(), 0};
  const auto decompress = [&](Bytes packed) {
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    for (bool filled = true; filled || in.pos < in.size;) {
      const std::size_t result = ZSTD_decompressStream(stream.get(), &out, &in);
      if (ZSTD_isError(result)) throw damaged(ZSTD_getErrorName(result));
      filled = out.pos == out.size;
      const std::size_t used = split_records(std::span(plain).first(out.pos), visit);
      out.pos -= used;
      std::memmove(plain.data(), plain.data() + used, out.pos);
    }
  };
  const std::size_t used = split_records(data_, [&](const perf_event_header& header, Bytes record) {
    ByteReader body(record.subspan(sizeof header));
    if (header.type == kCompressedRecord) return decompress(body.take(body.remaining()));
    if (header.type == kPaddedCompressedRecord)
      return decompress(body.take(body.read<std::uint64_t>()));
    visit(header, record);
  });
  if (used != data_.size() || out.pos != 0) throw damaged("its last record is cut short");
}

}  // namespace oprof
