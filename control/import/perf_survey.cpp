#include "control/import/perf_survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// Sorting by time, as `perf inject` does, moves the first sample by less than this.
constexpr std::uint64_t kSamplesThatName = 200'000;

std::optional<MapRecord> mapping_in(Bytes record) {
  const std::uint32_t type = header_of(record).type;
  const auto map =
      type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 ? decode_mmap(record) : std::nullopt;
  return map && map->executable ? map : std::nullopt;
}

// perf lists a process's mappings by address, and libraries may lie below the program.
void put_programs_first(std::vector<PerfSurvey::KeptRecord>& records) {
  struct Choice {
    std::string_view comm;
    std::optional<std::size_t> first;
    std::size_t best = 0;
    int likelihood = -1;
  };
  std::map<std::uint32_t, Choice> choices;
  for (std::size_t index = 0; index < records.size(); ++index) {
    const Bytes record = bytes_of(records[index].bytes);
    const auto comm =
        header_of(record).type == PERF_RECORD_COMM ? decode_comm(record) : std::nullopt;
    if (comm && comm->pid == comm->tid) choices[comm->pid] = {.comm = comm->name};
    const std::optional<MapRecord> map = mapping_in(record);
    if (!map || map->pid == kNoTask) continue;
    Choice& choice = choices[map->pid];
    if (!choice.first) choice.first = index;
    const bool has_name = !choice.comm.empty() && base_name(map->path).starts_with(choice.comm);
    const int likelihood = (may_be_program(map->path) ? 2 : 0) + (has_name ? 1 : 0);
    if (likelihood <= choice.likelihood) continue;
    choice.likelihood = likelihood;
    choice.best = index;
  }
  for (const auto& [pid, choice] : choices) {
    if (choice.first) std::swap(records[*choice.first], records[choice.best]);
  }
}

class Surveyor {
 public:
  explicit Surveyor(const std::function<bool(const std::string&)>& is_known)
      : is_known_(is_known) {}

  PerfSurvey run(const PerfFile& file) {
    timed_ = has_sample_times(file);
    found_.shortfall = read_perf_records(
        file, {.sample = [&](const PerfRecord& record,
                             const SampleRecord& sample) { take(record, sample); },
               .other = [&](const PerfRecord& record) { take(record); }});
    if (found_.times.end == 0) found_.times = {1, 1};
    found_.system_wide |= earlier_processes_.contains(1) && earlier_processes_.size() > 1;
    if (const auto id = file.features().build_ids.find(kPerfKernelName);
        id != file.features().build_ids.end()) {
      found_.kernel_build_id = to_hex(bytes_of(id->second));
    }
    put_programs_first(found_.preamble);
    for (PerfSurvey::WaitSum& sum : found_.wait_sums) {
      const TimeRange life = lives_[sum.tid];
      sum.life.end = life.end != 0 ? life.end : found_.times.end;
      sum.life.begin = std::clamp(life.begin, found_.times.begin, sum.life.end);
    }
    std::ranges::stable_sort(found_.wait_sums, {}, [](const auto& sum) { return sum.life.end; });
    return std::move(found_);
  }

 private:
  void note_time(Nanoseconds time) {
    found_.times.begin = found_.times.end == 0 ? time : std::min(found_.times.begin, time);
    found_.times.end = std::max(found_.times.end, time);
  }

  void take(const PerfRecord& record, const SampleRecord& sample) {
    ++found_.samples;
    found_.sampled_events.insert(record.event);
    if (!sample.callchain.empty() || !sample.stack.empty())
      found_.events_with_stacks.insert(record.event);
    found_.has_kernel_samples |= sample.in_kernel;
    found_.system_wide |= sample.pid == 0;
    if (record.time == 0) {
      found_.wait_sums.push_back({record.event,
                                  sample.pid,
                                  sample.tid,
                                  sample.period,
                                  {sample.callchain.begin(), sample.callchain.end()}});
      return;
    }
    note_time(record.time);
    if (!timed_ || found_.samples > kSamplesThatName) return;
    std::string id =
        fmt::format("{:016x}{:08x}{:08x}", record.time, sample.tid, sample.ip & 0xffffffff);
    if (found_.id.empty() || is_known_(id)) found_.id = std::move(id);
  }

  void take(const PerfRecord& record) {
    const std::uint32_t type = record.header.type;
    if (const std::optional<MapRecord> map = mapping_in(record.bytes)) take(*map);
    if (record.time == 0) {
      found_.preamble.push_back({record.event, std::string(text_of(record.bytes))});
      const auto comm = type == PERF_RECORD_COMM ? decode_comm(record.bytes) : std::nullopt;
      if (comm) earlier_processes_.insert(comm->pid);
      return;
    }
    note_time(record.time);
    const auto life = type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT
                          ? decode_life(record.bytes)
                          : std::nullopt;
    if (life)
      (type == PERF_RECORD_FORK ? lives_[life->tid].begin : lives_[life->tid].end) = record.time;
  }

  void take(const MapRecord& map) {
    if (const std::string_view kernel = kPerfKernelName; map.path.starts_with(kernel)) {
      found_.kernel_build_id = map.build_id;
      found_.kernel_anchor = map.path.substr(kernel.size());
      found_.kernel_anchor_address = map.file_offset;
    }
    if (map.inode == 0) return;
    // What perf reads from /proc has no generation.
    auto& [inode, generation] =
        files_.try_emplace(std::string(map.path), map.inode, 0).first->second;
    if (generation == 0) generation = map.generation;
    if (inode != map.inode || (map.generation != 0 && generation != map.generation)) {
      found_.ambiguous_paths.emplace(map.path);
    }
  }

  const std::function<bool(const std::string&)>& is_known_;
  PerfSurvey found_;
  bool timed_ = false;
  std::set<std::uint32_t> earlier_processes_;
  std::unordered_map<std::uint32_t, TimeRange> lives_;  // By thread; 0 for what was not seen.
  std::unordered_map<std::string, std::pair<std::uint64_t, std::uint64_t>> files_;
};

}  // namespace

PerfSurvey survey_perf_file(const PerfFile& file,
                            const std::function<bool(const std::string& id)>& is_known) {
  return Surveyor(is_known).run(file);
}

bool may_be_program(std::string_view path) {
  const std::string_view name = base_name(path);
  return path.starts_with('/') && !path.starts_with("//") && !path.starts_with("/memfd:") &&
         !path.starts_with("/dev/zero") && !name.ends_with(".so") &&
         name.find(".so.") == std::string_view::npos && name.find(".so ") == std::string_view::npos;
}

}  // namespace oprof
