#include "daemon/rings/records.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <iterator>

#include "libop/base/text.h"

namespace oprof {
namespace {

// Newer than the oldest kernel headers that we build with.
constexpr std::uint64_t kFormatLost = 1U << 4;
constexpr std::uint64_t kBranchCounters = 1U << 19;

[[gnu::always_inline]] inline std::size_t words_in(std::uint64_t fields, std::uint64_t among) {
  // Not std::popcount(), which is a call where the CPU may lack the instruction.
  std::size_t words = 0;
#pragma GCC unroll 8
  for (; among != 0; among &= among - 1) words += (fields & among & ~(among - 1)) != 0 ? 1 : 0;
  return words;
}

ByteReader body_of(Bytes record) {
  ByteReader reader(record);
  reader.skip(sizeof(perf_event_header));
  return reader;
}

std::uint64_t word_at(Bytes record, std::size_t index) {
  ByteReader reader = body_of(record);
  reader.skip(8 * index);
  return reader.read<std::uint64_t>();
}

// Records other than samples end in some of a sample's fields. `index` 0 is the last word.
std::uint64_t word_from_end(Bytes record, std::size_t index) {
  const std::size_t words = record.size() / 8;
  return words < index + 2 ? 0 : word_at(record, words - 2 - index);
}

[[gnu::always_inline]] inline std::span<const std::uint64_t> take_words(ByteReader& reader,
                                                                        std::uint64_t count) {
  if (count > reader.remaining() / 8) {
    reader.fail();
    return {};
  }
  return {reinterpret_cast<const std::uint64_t*>(reader.take(count * 8).data()), count};
}

std::uint64_t read_count(ByteReader& reader, std::uint64_t format) {
  const std::uint64_t count = ByteReader(reader).read<std::uint64_t>();
  const std::uint64_t counters = format & PERF_FORMAT_GROUP ? reader.read<std::uint32_t>() : 1;
  if (format & PERF_FORMAT_GROUP) reader.skip(4);
  take_words(reader,
             words_in(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING) +
                 counters * (1 + words_in(format, PERF_FORMAT_ID | kFormatLost)));
  return count;
}

void skip_branches(ByteReader& reader, std::uint64_t branch_type) {
  const auto count = std::min<std::uint64_t>(reader.read<std::uint64_t>(), reader.remaining() + 1);
  if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX) reader.skip(8);
  take_words(reader, count * (branch_type & kBranchCounters ? 4 : 3));
}

void read_user_state(ByteReader& reader, const perf_event_attr& attr, SampleRecord& sample) {
  if (attr.sample_type & PERF_SAMPLE_REGS_USER) {
    sample.register_abi = reader.read<std::uint64_t>();
    if (sample.register_abi != PERF_SAMPLE_REGS_ABI_NONE) {
      sample.registers = take_words(reader, std::popcount(attr.sample_regs_user));
    }
  }
  if (attr.sample_type & PERF_SAMPLE_STACK_USER) {
    const Bytes room = reader.take(reader.read<std::uint64_t>());
    if (room.empty()) return;
    sample.stack = room.first(std::min<std::uint64_t>(reader.read<std::uint64_t>(), room.size()));
  }
}

void read_last_fields(ByteReader& reader, const perf_event_attr& attr, SampleRecord& sample) {
  const std::uint64_t fields = attr.sample_type;
  take_words(reader, words_in(fields, PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC |
                                          PERF_SAMPLE_TRANSACTION));
  if (fields & PERF_SAMPLE_REGS_INTR && reader.read<std::uint64_t>() != 0) {
    sample.interrupted_registers = take_words(reader, std::popcount(attr.sample_regs_intr));
  }
  if (!(fields & PERF_SAMPLE_CGROUP)) return;
  take_words(reader, words_in(fields, PERF_SAMPLE_PHYS_ADDR));
  sample.cgroup = reader.read<std::uint64_t>();
}

template <typename Record>
std::optional<Record> if_whole(const ByteReader& reader, const Record& record) {
  return reader.ok() ? std::optional(record) : std::nullopt;
}

}  // namespace

// They come as one sorted run for each ring, so merging neighbours takes few passes.
void sort_by_time(std::vector<RecordRef>& records) {
  const auto earlier = [](const RecordRef& a, const RecordRef& b) { return a.time < b.time; };
  thread_local std::vector<RecordRef> merged;
  while (!std::is_sorted(records.begin(), records.end(), earlier)) {
    merged.clear();
    for (auto first = records.begin(); first != records.end();) {
      const auto second = std::is_sorted_until(first, records.end(), earlier);
      const auto end = std::is_sorted_until(second, records.end(), earlier);
      std::merge(first, second, second, end, std::back_inserter(merged), earlier);
      first = end;
    }
    records.swap(merged);
  }
}

Nanoseconds time_of(Bytes record, const perf_event_attr& attr) {
  const std::uint64_t fields = attr.sample_type;
  if (!(fields & PERF_SAMPLE_TIME)) return 0;
  std::uint64_t time = 0;
  if (header_of(record).type == PERF_RECORD_SAMPLE) {
    time = word_at(record,
                   words_in(fields, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));
  } else if (attr.sample_id_all) {
    time = word_from_end(record, words_in(fields, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                                      PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
  }
  // Far from overflow, whatever a damaged file says.
  return static_cast<Nanoseconds>(std::min(time, std::uint64_t{1} << 61));
}

std::uint64_t id_of(Bytes record, const perf_event_attr& attr) {
  const std::uint64_t fields = attr.sample_type;
  if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID))) return 0;
  const bool at_edge = fields & PERF_SAMPLE_IDENTIFIER;
  if (header_of(record).type == PERF_RECORD_SAMPLE) {
    const std::uint64_t before =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    return word_at(record, at_edge ? 0 : words_in(fields, before));
  }
  if (!attr.sample_id_all) return 0;
  return word_from_end(record,
                       at_edge ? 0 : words_in(fields, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
}

std::uint32_t cpu_of(Bytes record, const perf_event_attr& attr) {
  if (!attr.sample_id_all || !(attr.sample_type & PERF_SAMPLE_CPU)) return ~std::uint32_t{0};
  ByteReader reader(record);
  reader.seek(record.size() - 8 - 8 * words_in(attr.sample_type, PERF_SAMPLE_IDENTIFIER));
  return reader.read<std::uint32_t>();
}

std::uint32_t sampled_pid(Bytes sample, const perf_event_attr& attr) {
  if (!(attr.sample_type & PERF_SAMPLE_TID)) return 0;
  ByteReader reader = body_of(sample);
  reader.skip(8 * words_in(attr.sample_type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
  return reader.read<std::uint32_t>();
}

std::optional<SampleRecord> decode_sample(Bytes record, const perf_event_attr& attr) {
  const std::uint64_t fields = attr.sample_type;
  const unsigned mode = header_of(record).misc & PERF_RECORD_MISC_CPUMODE_MASK;
  // Filled where the caller has it: a copy of fields that were just stored would stall.
  std::optional<SampleRecord> decoded(std::in_place);
  SampleRecord& sample = *decoded;
  sample.in_kernel = mode == PERF_RECORD_MISC_KERNEL;
  if (mode >= PERF_RECORD_MISC_HYPERVISOR) sample.guest_mode = static_cast<std::uint8_t>(mode);

  ByteReader reader = body_of(record);
  if (fields & PERF_SAMPLE_IDENTIFIER) reader.skip(8);
  if (fields & PERF_SAMPLE_IP) sample.ip = reader.read<std::uint64_t>();
  if (fields & PERF_SAMPLE_TID) {
    sample.pid = reader.read<std::uint32_t>();
    sample.tid = reader.read<std::uint32_t>();
  }
  take_words(reader, words_in(fields, PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                          PERF_SAMPLE_STREAM_ID));
  if (fields & PERF_SAMPLE_CPU) {
    sample.cpu = reader.read<std::uint32_t>();
    reader.skip(4);
  }
  sample.period = attr.freq ? 1 : attr.sample_period;
  if (fields & PERF_SAMPLE_PERIOD) sample.period = reader.read<std::uint64_t>();
  if (fields & PERF_SAMPLE_READ) sample.count = read_count(reader, attr.read_format);
  if (fields & PERF_SAMPLE_CALLCHAIN) {
    sample.callchain = take_words(reader, reader.read<std::uint64_t>());
  }
  if (fields & PERF_SAMPLE_RAW) reader.skip(reader.read<std::uint32_t>());
  if (reader.position() % 8 != 0) reader.fail();
  if (fields & PERF_SAMPLE_BRANCH_STACK) skip_branches(reader, attr.branch_sample_type);
  read_user_state(reader, attr, sample);
  if (fields & (PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_CGROUP)) read_last_fields(reader, attr, sample);
  if (!reader.ok()) decoded.reset();
  return decoded;
}

std::optional<LifeRecord> decode_life(Bytes record) {
  ByteReader reader = body_of(record);
  const auto life = reader.read<LifeRecord>();
  return if_whole(reader, life);
}

std::optional<CommRecord> decode_comm(Bytes record) {
  ByteReader reader = body_of(record);
  const CommRecord comm{.pid = reader.read<std::uint32_t>(),
                        .tid = reader.read<std::uint32_t>(),
                        .name = reader.c_string(),
                        .exec = (header_of(record).misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
  return if_whole(reader, comm);
}

std::optional<MapRecord> decode_mmap(Bytes record, Nanoseconds time) {
  const perf_event_header header = header_of(record);
  ByteReader reader = body_of(record);
  MapRecord map{.time = time,
                .pid = reader.read<std::uint32_t>(),
                .tid = reader.read<std::uint32_t>(),
                .start = reader.read<std::uint64_t>(),
                .length = reader.read<std::uint64_t>(),
                .file_offset = reader.read<std::uint64_t>(),
                .executable = !(header.misc & PERF_RECORD_MISC_MMAP_DATA)};
  if (header.type == PERF_RECORD_MMAP2) {
    if (header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
      const auto size = reader.read<std::uint8_t>();
      reader.skip(3);
      const Bytes room = reader.take(20);
      map.build_id = to_hex(room.first(std::min<std::size_t>(size, room.size())));
    } else {
      map.device_major = reader.read<std::uint32_t>();
      map.device_minor = reader.read<std::uint32_t>();
      map.inode = reader.read<std::uint64_t>();
      map.generation = reader.read<std::uint64_t>();
    }
    reader.skip(4);  // Protection.
    map.shared = (reader.read<std::uint32_t>() & MAP_SHARED) != 0;
  }
  map.path = reader.c_string();
  return if_whole(reader, map);
}

std::optional<KernelSymbolRecord> decode_ksymbol(Bytes record, Nanoseconds time) {
  ByteReader reader = body_of(record);
  const KernelSymbolRecord symbol{
      .time = time,
      .address = reader.read<std::uint64_t>(),
      .length = reader.read<std::uint32_t>(),
      .bpf = reader.read<std::uint16_t>() == PERF_RECORD_KSYMBOL_TYPE_BPF,
      .removed = (reader.read<std::uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0,
      .name = reader.c_string()};
  return if_whole(reader, symbol);
}

std::optional<ReadRecord> decode_read(Bytes record) {
  ByteReader reader = body_of(record);
  const auto count = reader.read<ReadRecord>();
  return if_whole(reader, count);
}

std::uint64_t decode_lost(Bytes record) {
  return word_at(record, header_of(record).type == PERF_RECORD_LOST ? 1 : 0);
}

}  // namespace oprof
