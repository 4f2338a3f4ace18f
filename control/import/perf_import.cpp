#include "control/import/perf_import.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "control/import/perf_events.h"
#include "control/import/perf_origin.h"
#include "control/import/record_encoder.h"
#include "daemon/collector/replay.h"
#include "daemon/runtimes/jit/jit_runtime.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::uint32_t kImportedStackDepth = 4096;

// Whose registers the samples hold. 0 stands for this machine's, and EM_NUM for none that we know.
std::uint16_t elf_machine_of(const std::string& architecture) {
  if (architecture.empty()) return 0;
  if (architecture == "x86_64") return EM_X86_64;
  if (architecture == "aarch64" || architecture == "arm64") return EM_AARCH64;
  if (architecture.starts_with('i') && architecture.ends_with("86")) return EM_386;
  if (architecture.starts_with("arm")) return EM_ARM;
  if (architecture.starts_with("riscv")) return EM_RISCV;
  return architecture.starts_with("ppc64") ? EM_PPC64 : EM_NUM;
}

ReplayConfig configure(const PerfFile& file, const PerfSurvey& survey, const PerfOrigin& origin,
                       const PerfImport& import) {
  const PerfFeatures& features = file.features();
  ReplayConfig config{.session_directory = import.into.directory,
                      .profile_directory = import.into.current(),
                      .recording = {.host = features.host,
                                    .separation = {.library = true, .kernel = true},
                                    .system_wide = survey.system_wide,
                                    .command = join(features.command_line, " "),
                                    .id = import.recording_id},
                      .clock_offset = origin.clock_offset(),
                      .vmlinux = import.vmlinux,
                      .kernel_build_id = origin.kernel_build_id(),
                      .machine = elf_machine_of(features.host.architecture),
                      .log = [](const std::string& line) { note(line); }};
  config.recording.host.boot_id = import.recording_id;
  for (Event& event : describe_events(file)) {
    const std::size_t index = config.events.size();
    if (survey.events_with_stacks.contains(index)) event.stack_depth = kImportedStackDepth;
    config.events.push_back(
        {std::move(event), RecordEncoder::attr_for(file.events()[index].attr), {index}});
    if (survey.sampled_events.contains(index)) config.event_order.push_back(index);
  }
  return config;
}

// Holds records for as long as the replay may point into them. No record of a round is older than
// the newest of the round before last, so memory stays at a few rounds however long the file is.
class RoundFeeder {
 public:
  RoundFeeder(const PerfFile& file, const PerfSurvey& survey, PerfOrigin& origin, Replay& replay)
      : file_(file), survey_(survey), origin_(origin), replay_(replay) {
    for (const PerfSurvey::KeptRecord& kept : survey.preamble) {
      PerfRecord record{kept.event, survey.times.begin, header_of(bytes_of(kept.bytes)),
                        bytes_of(kept.bytes)};
      // Before Linux 4.20, perf announced a process as if it had just forked.
      if (record.header.type == PERF_RECORD_FORK && has_sample_times(file)) {
        record.header.misc |= PERF_RECORD_MISC_FORK_EXEC;
      }
      add(record, /*is_earlier=*/true);
    }
  }

  void add(const PerfRecord& record, const SampleRecord& sample) {
    if (!is_off_cpu(file_.events()[record.event])) return encoder(record).add(record, sample);
    const auto length =
        static_cast<Nanoseconds>(std::min<std::uint64_t>(sample.period, record.time));
    add_wait({.event = static_cast<std::uint32_t>(record.event),
              .time = record.time,
              .pid = sample.pid,
              .tid = sample.tid,
              .weight = sample.period,
              .longest = sample.period,
              .span = length},
             sample.callchain);
  }

  void add(const PerfRecord& record, bool is_earlier = false) {
    const std::uint32_t type = record.header.type;
    const auto map = type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2
                         ? decode_mmap(record.bytes)
                         : std::nullopt;
    if (map) return add_mapping(record, *map);
    const perf_event_attr& attr = file_.events()[record.event].attr;
    const auto comm = type == PERF_RECORD_COMM ? decode_comm(record.bytes) : std::nullopt;
    if (comm && comm->pid == comm->tid && attr.comm_exec == 0 && !comm->exec && !is_earlier) {
      renamed_[comm->pid] = text_of(record.bytes);
    }
    encoder(record).add(record, cpu_of(record.bytes, attr));
  }

  void finish_round(bool is_last = false) {
    for (; next_sum_ < survey_.wait_sums.size(); ++next_sum_) {
      const PerfSurvey::WaitSum& sum = survey_.wait_sums[next_sum_];
      if (!is_last && sum.life.end > newest_) break;
      add_wait({.event = static_cast<std::uint32_t>(sum.event),
                .time = sum.life.end,
                .pid = sum.pid,
                .tid = sum.tid,
                .weight = sum.weight,
                .span = sum.life.end - sum.life.begin},
               sum.callchain);
    }
    replay_.add(rounds_.back().records.bytes());
    rounds_.back().newest = newest_;
    replay_.flush(settled_);
    while (rounds_.size() > 1 && rounds_.front().newest < settled_) rounds_.pop_front();
    settled_ = newest_;
    rounds_.emplace_back();
  }

 private:
  struct Round {
    RecordEncoder records;
    Nanoseconds newest = 0;
  };

  RecordEncoder& encoder(const PerfRecord& record) {
    newest_ = std::max(newest_, record.time);
    return rounds_.back().records;
  }

  void add_wait(WaitSample wait, std::span<const std::uint64_t> chain) {
    if (!chain.empty() && chain[0] == static_cast<std::uint64_t>(PERF_CONTEXT_USER))
      chain = chain.subspan(1);
    wait.labels = {{kStateKey, kBlockedState}};
    wait.user_frames = chain;
    if (!chain.empty()) wait.user_ip = chain[0];
    replay_.add(wait);
  }

  void add_mapping(const PerfRecord& record, MapRecord map) {
    const unsigned mode = record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (!map.executable || mode >= PERF_RECORD_MISC_GUEST_KERNEL) return;
    if (mode == PERF_RECORD_MISC_KERNEL) map.pid = kNoTask;
    // Before Linux 3.16, an exec shows only as a new name that a program's mapping follows.
    if (const auto renamed = renamed_.extract(map.pid); renamed && may_be_program(map.path)) {
      const perf_event_header exec{PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0};
      encoder(record).add({record.event, record.time, exec, bytes_of(renamed.mapped())}, kAnyCpu);
    }
    const auto& build_ids = file_.features().build_ids;
    if (map.build_id.empty() && !survey_.ambiguous_paths.contains(map.path)) {
      const auto id = build_ids.find(std::string(map.path));
      if (id != build_ids.end()) map.build_id = to_hex(bytes_of(id->second));
    }
    // With neither a build id nor an inode, no file is taken for it. A JIT's dump is meant to grow.
    if (map.build_id.empty() && map.inode != 0 && !JitRuntime::is_dump(map.path) &&
        origin_.has_changed(map, record.time)) {
      map.inode = 0;
    }
    encoder(record).add(record, map);
  }

  const PerfFile& file_;
  const PerfSurvey& survey_;
  PerfOrigin& origin_;
  Replay& replay_;
  std::deque<Round> rounds_{1};
  std::unordered_map<std::uint32_t, std::string> renamed_;  // The record, by process.
  std::size_t next_sum_ = 0;
  Nanoseconds newest_ = 0;
  Nanoseconds settled_ = 0;
};

// What a reader of the profile should know.
std::vector<std::string> caveats_of(const PerfFile& file, const PerfSurvey& survey) {
  std::vector<std::string> caveats;
  if (!has_sample_times(file)) {
    caveats.emplace_back(
        "perf recorded no times: the order of these samples is true, and their times are not.");
  }
  if (!survey.wait_sums.empty()) {
    caveats.emplace_back(
        "perf summed the off-CPU time of each thread and stack: a sum counts as one wait, and is "
        "spread over the thread's life.");
  }
  if (file.features().has_processor_trace) {
    caveats.emplace_back(
        "perf's processor trace was left out: `perf inject --itrace=i100us` makes samples of it.");
  }
  return caveats;
}

}  // namespace

std::string import_perf_file(const PerfFile& file, const PerfSurvey& survey,
                             const PerfImport& import) {
  PerfOrigin origin(file, survey, import.written);
  if (survey.has_kernel_samples && !origin.is_running_kernel() && import.vmlinux.empty()) {
    warn(fmt::format("{} {}, so kernel code has no names; --vmlinux gives them", file.name(),
                     origin.kernel_build_id().empty()
                         ? "has no build id for its kernel, and nothing shows that it is this one"
                         : "was recorded under another kernel"));
  }
  make_directories(import.into.samples());
  Replay replay(configure(file, survey, origin, import));
  for (const std::string& caveat : caveats_of(file, survey)) {
    note(fmt::format("{}: {}", file.name(), caveat));
    replay.notice(caveat);
  }
  RoundFeeder feeder(file, survey, origin, replay);
  Progress progress("Importing");
  std::uint64_t samples = 0;
  const auto add_sample = [&](const PerfRecord& record, const SampleRecord& sample) {
    progress.update(++samples, survey.samples);
    if (record.time != 0) feeder.add(record, sample);
  };
  const auto add_other = [&](const PerfRecord& record) {
    if (record.time != 0) feeder.add(record);
  };
  read_perf_records(file, {add_sample, add_other, [&] { feeder.finish_round(); }});
  feeder.finish_round(/*is_last=*/true);

  const PerfShortfall& shortfall = survey.shortfall;
  if (!shortfall.damage.empty()) {
    replay.notice(fmt::format("The imported perf.data was incomplete: {}.", shortfall.damage));
  }
  const CollectorStatistics statistics = replay.finish(
      {{LossCause::kRingFull, shortfall.lost}, {LossCause::kMalformed, shortfall.malformed}});
  for (const Loss& loss : statistics.losses) {
    if (loss.cause == LossCause::kMalformed && loss.count > 0 && shortfall.damage.empty()) {
      return fmt::format("{} of its records cannot be decoded", loss.count);
    }
  }
  return shortfall.damage;
}

}  // namespace oprof
