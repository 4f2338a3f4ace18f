#include "control/import/perf_records.h"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>
#include <utility>

#include "control/import/perf_events.h"

namespace oprof {
namespace {

// time_of() gives no later one. perf puts its sums of off-CPU time beyond it.
constexpr Nanoseconds kEndOfTime = Nanoseconds{1} << 61;
constexpr std::uint64_t kReadsLost = 1U << 4;        // PERF_FORMAT_LOST, from Linux 6.0.
constexpr std::uint16_t kDroppedByFilter = 1 << 15;  // perf record --filter

// At the field that follows the period.
ByteReader after_period(Bytes sample, const perf_event_attr& attr) {
  constexpr std::uint64_t kWords = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                   PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
  ByteReader in(sample);
  in.skip(sizeof(perf_event_header) + 8ULL * std::popcount(attr.sample_type & kWords));
  return in;
}

// Old versions of perf leave the ids and the time off the mappings and names that they make up.
bool ends_with_ids(const perf_event_header& header, Bytes record, const perf_event_attr& attr) {
  constexpr std::uint64_t kWords = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
  const std::optional<MapRecord> map =
      header.type == PERF_RECORD_MMAP ? decode_mmap(record) : std::nullopt;
  const std::optional<CommRecord> comm =
      header.type == PERF_RECORD_COMM ? decode_comm(record) : std::nullopt;
  if (!map && !comm) return true;
  const std::string_view name = map ? map->path : comm->name;
  const std::size_t end = name.data() + name.size() - text_of(record).data();
  return end + 8ULL * std::popcount(attr.sample_type & kWords) < record.size();
}

class RecordReader {
 public:
  RecordReader(const PerfFile& file, const PerfVisitor& visitor)
      : events_(file.events()),
        visitor_(visitor),
        all_timed_(has_sample_times(file) && events_[0].attr.sample_id_all != 0) {
    for (std::size_t event = 0; event < events_.size(); ++event) {
      for (const std::uint64_t id : events_[event].ids) by_id_[id] = event;
    }
  }

  void take(const perf_event_header& header, Bytes bytes) {
    switch (header.type) {
      case PERF_RECORD_SAMPLE:
        if (!take_sample({.header = header, .bytes = bytes})) ++malformed_;
        break;
      case PERF_RECORD_MMAP:
      case PERF_RECORD_MMAP2:
      case PERF_RECORD_COMM:
      case PERF_RECORD_FORK:
      case PERF_RECORD_EXIT:
      case PERF_RECORD_KSYMBOL:
      case PERF_RECORD_THROTTLE:
      case PERF_RECORD_UNTHROTTLE:
      case PERF_RECORD_LOST:
      case PERF_RECORD_LOST_SAMPLES:
        take_other({.header = header, .bytes = bytes});
        break;
      case kFinishedRoundRecord:
        visitor_.round();
        break;
      default:
        break;
    }
  }

  [[nodiscard]] PerfShortfall shortfall() const {
    return {.lost = lost_in_all_ - std::min(lost_in_all_, lost_announced_),
            .malformed = malformed_};
  }

 private:
  // perf puts the id at one place for all its events, and gives 0 in what it makes up.
  [[nodiscard]] std::optional<std::size_t> event_of(Bytes record) const {
    const std::uint64_t id = events_.size() == 1 ? 0 : id_of(record, events_[0].attr);
    if (const auto found = by_id_.find(id); found != by_id_.end()) return found->second;
    return id == 0 ? std::optional<std::size_t>(0) : std::nullopt;
  }

  // Where some records have no time, only the file's order relates them to the others.
  Nanoseconds in_order(Nanoseconds time) {
    return all_timed_ ? time : latest_ = std::max(latest_ + 1, time);
  }

  void take_other(PerfRecord record) {
    record.event = event_of(record.bytes).value_or(0);
    const perf_event_attr& attr = events_[record.event].attr;
    Nanoseconds time =
        ends_with_ids(record.header, record.bytes, attr) ? time_of(record.bytes, attr) : 0;
    if (time == kEndOfTime) time = 0;
    if (record.header.type == PERF_RECORD_LOST) lost_announced_ += decode_lost(record.bytes);
    if (record.header.type == PERF_RECORD_LOST_SAMPLES) {
      if ((record.header.misc & kDroppedByFilter) != 0) return;
      // As it ends, perf notes each event's total, of which the kernel has announced the most.
      if (time == 0 && (attr.read_format & kReadsLost) != 0) {
        lost_in_all_ += decode_lost(record.bytes);
        return;
      }
    }
    record.time = all_timed_ || latest_ != 0 ? in_order(time) : 0;
    visitor_.other(record);
  }

  bool take_sample(PerfRecord record) {
    const std::optional<std::size_t> event = event_of(record.bytes);
    if (!event) return false;
    record.event = *event;
    const perf_event_attr& attr = events_[*event].attr;
    std::optional<SampleRecord> sample = decode_sample(record.bytes, attr);
    if (!sample) return false;
    if ((attr.sample_type & PERF_SAMPLE_TID) == 0) sample->pid = sample->tid = kNoTask;
    if ((attr.sample_type & PERF_SAMPLE_PERIOD) == 0 && attr.freq != 0 && is_perf_clock(attr)) {
      sample->period = kSecond / std::max<std::uint64_t>(attr.sample_freq, 1);
    }
    Nanoseconds time = time_of(record.bytes, attr);
    if (is_off_cpu(events_[*event])) {
      record.time = time == kEndOfTime || !all_timed_ ? 0 : time;
      return take_wait(record, *sample);
    }
    if (time == kEndOfTime) return false;
    if (time == 0 && is_perf_clock(attr)) {
      time = latest_ + static_cast<Nanoseconds>(std::min<std::uint64_t>(sample->period, kSecond));
    }
    record.time = std::max<Nanoseconds>(in_order(time), 1);
    if ((attr.sample_type & PERF_SAMPLE_READ) != 0 && (attr.read_format & PERF_FORMAT_ID) != 0) {
      return take_counts(record, *sample);
    }
    visitor_.sample(record, *sample);
    return true;
  }

  // With `-e '{a,b}:S'`, a's sample holds both counts. Each gets what it rose by since the last.
  bool take_counts(PerfRecord record, SampleRecord sample) {
    const perf_event_attr& attr = events_[record.event].attr;
    const bool group = (attr.read_format & PERF_FORMAT_GROUP) != 0;
    const std::uint64_t times = std::popcount(
        attr.read_format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    ByteReader in = after_period(record.bytes, attr);
    const std::uint64_t members = group ? in.read<std::uint64_t>() : 1;
    if (group) in.skip(8 * times);
    for (std::uint64_t member = 0; member < members; ++member) {
      const auto value = in.read<std::uint64_t>();
      if (!group) in.skip(8 * times);
      const auto event = by_id_.find(in.read<std::uint64_t>());
      if ((attr.read_format & kReadsLost) != 0) in.skip(8);
      if (!in.ok() || event == by_id_.end()) return false;
      // An inherited event counts in each thread apart.
      const std::uint64_t before =
          std::exchange(counts_[{event->first, attr.inherit != 0 ? sample.tid : 0}], value);
      if (value == before) continue;
      record.event = event->second;
      SampleRecord own = sample;
      own.period = value > before ? value - before : value;
      if (events_[record.event].attr.sample_regs_user != attr.sample_regs_user) {
        own.register_abi = PERF_SAMPLE_REGS_ABI_NONE;
        own.registers = {};
      }
      visitor_.sample(record, own);
    }
    return true;
  }

  // Newer versions put the waiter, the time and the stack in the sample's raw data.
  bool take_wait(const PerfRecord& record, SampleRecord sample) {
    const perf_event_attr& attr = events_[record.event].attr;
    std::vector<std::uint64_t> chain;
    if ((attr.sample_type & PERF_SAMPLE_RAW) != 0) {
      ByteReader in = after_period(record.bytes, attr);
      if ((attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0)
        in.skip(8 + sample.callchain.size_bytes());
      ByteReader raw(in.take(in.read<std::uint32_t>()));
      sample.pid = raw.read<std::uint32_t>();
      sample.tid = raw.read<std::uint32_t>();
      sample.period = raw.read<std::uint64_t>();
      for (auto left = raw.read<std::uint64_t>(); left > 0 && raw.ok(); --left) {
        chain.push_back(raw.read<std::uint64_t>());
      }
      if (!raw.ok()) return false;
      sample.callchain = chain;
    }
    visitor_.sample(record, sample);
    return true;
  }

  const std::vector<PerfEventEntry>& events_;
  const PerfVisitor& visitor_;
  const bool all_timed_;
  std::unordered_map<std::uint64_t, std::size_t> by_id_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint64_t> counts_;  // By id and thread.
  Nanoseconds latest_ = 0;
  std::uint64_t lost_announced_ = 0;
  std::uint64_t lost_in_all_ = 0;
  std::uint64_t malformed_ = 0;
};

}  // namespace

PerfShortfall read_perf_records(const PerfFile& file, const PerfVisitor& visitor) {
  RecordReader reader(file, visitor);
  std::string damage = file.for_each_record(
      [&](const perf_event_header& header, Bytes record) { reader.take(header, record); });
  PerfShortfall shortfall = reader.shortfall();
  shortfall.damage = std::move(damage);
  return shortfall;
}

bool has_sample_times(const PerfFile& file) {
  return std::ranges::all_of(file.events(), [](const PerfEventEntry& event) {
    return (event.attr.sample_type & PERF_SAMPLE_TIME) != 0;
  });
}

}  // namespace oprof
