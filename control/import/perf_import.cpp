#include "control/import/perf_import.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "daemon/collector/replay.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::uint32_t kImportedStackDepth = 4096;

// "cycles:ppp" is the event cycles, but "sched:sched_switch" is a name as it stands.
std::string without_modifiers(const std::string& name) {
  const std::size_t colon = name.rfind(':');
  const bool modifiers = colon != std::string::npos &&
                         name.find_first_not_of("ukhpPGHISDWeb", colon + 1) == std::string::npos;
  return modifiers ? name.substr(0, colon) : name;
}

Event describe_event(const PerfEventEntry& entry) {
  const perf_event_attr& attr = entry.attr;
  Event event{.name = without_modifiers(entry.name),
              .description = "as recorded by perf",
              .kind = EventKind::kHardware,
              .kernel = attr.exclude_kernel == 0,
              .user = attr.exclude_user == 0};
  if (event.name.empty()) event.name = fmt::format("type{}-r{:x}", attr.type, attr.config);
  if (attr.type == PERF_TYPE_TRACEPOINT || attr.type == PERF_TYPE_BREAKPOINT) {
    event.kind = EventKind::kProbe;
  } else if (attr.type == PERF_TYPE_SOFTWARE) {
    event.kind = EventKind::kSoftware;
    // By what ran, and not by its name: perf too falls back to a timer without counters.
    if (attr.config == PERF_COUNT_SW_CPU_CLOCK || attr.config == PERF_COUNT_SW_TASK_CLOCK) {
      event.kind = EventKind::kTimer;
      event.name = "TIMER";
    }
  }
  if (attr.freq != 0) {
    event.frequency_hz = attr.sample_freq;
  } else {
    event.count = attr.sample_period;
  }
  if ((attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) != 0) {
    event.stack_depth = kImportedStackDepth;
  }
  return event;
}

// perf gives all its events the same fields up to the time.
std::uint64_t time_of_sample(Bytes record, std::uint64_t sample_type) {
  constexpr std::uint64_t kBeforeTime = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
  ByteReader in(record);
  in.skip(sizeof(perf_event_header) + 8 * std::popcount(sample_type & kBeforeTime));
  return (sample_type & PERF_SAMPLE_TIME) != 0 ? in.read<std::uint64_t>() : 0;
}

// Where the fields of the two kinds of mmap record lie.
constexpr std::size_t kMapIdentityAt = 40;
constexpr std::size_t kMapIdentityBytes = 24;

std::string_view mapped_path(const perf_event_header& header, Bytes record) {
  if (header.type != PERF_RECORD_MMAP && header.type != PERF_RECORD_MMAP2) return {};
  ByteReader in(record);
  in.seek(header.type == PERF_RECORD_MMAP ? kMapIdentityAt
                                          : kMapIdentityAt + kMapIdentityBytes + 8);
  return in.c_string();
}

// An inode number says nothing on another machine or another day. A build id does.
void put_build_id(const PerfFile& file, perf_event_header header, std::span<std::byte> record) {
  if (header.type != PERF_RECORD_MMAP2 || (header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0)
    return;
  const auto found = file.build_ids().find(std::string(mapped_path(header, record)));
  if (found == file.build_ids().end() || found->first.empty()) return;
  std::string identity =
      std::string{static_cast<char>(found->second.size()), 0, 0, 0} + found->second;
  identity.resize(kMapIdentityBytes);
  header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
  std::memcpy(record.data(), &header, sizeof header);
  std::memcpy(record.data() + kMapIdentityAt, identity.data(), identity.size());
}

// What must be known before the first record is replayed. Reading it also checks the whole file.
struct Survey {
  std::uint64_t samples = 0;
  std::uint64_t last_time = 0;
};

Survey survey(const PerfFile& file) {
  Survey found;
  const std::uint64_t sample_type = file.events().front().attr.sample_type;
  file.for_each_record([&](const perf_event_header& header, Bytes record) {
    if (header.type == PERF_RECORD_SAMPLE) {
      ++found.samples;
      found.last_time = std::max(found.last_time, time_of_sample(record, sample_type));
    }
  });
  constexpr std::uint64_t kLatestTime = std::uint64_t{1} << 61;
  if (found.last_time > kLatestTime) throw file.damaged("a sample's time is out of range");
  return found;
}

// perf notes it if the kernel has samples.
std::string kernel_build_id(const PerfFile& file) {
  const auto id = file.build_ids().find("[kernel.kallsyms]");
  return id != file.build_ids().end() ? id->second : "";
}

bool has_samples_of_another_kernel(const PerfFile& file) {
  return try_read_file("/sys/kernel/notes").value_or("").find(kernel_build_id(file)) ==
         std::string::npos;
}

Recording describe_recording(const PerfFile& file, const std::string& id) {
  const std::vector<std::string>& words = file.command_line();
  Recording recording{.host = file.host(), .command = join(words, " "), .id = id};
  recording.host.boot_id = id;
  recording.separation = {.library = true, .kernel = true};
  const auto options_end = std::find(words.begin(), words.end(), "--");
  recording.system_wide = std::any_of(words.begin(), options_end, [](const std::string& word) {
    return word == "--all-cpus" || word == "-a" || word == "-ag";
  });
  return recording;
}

// Holds records for as long as the replay may point into them. No record of a round is older than
// the newest of the round before last, so memory stays at a few rounds however long the file is.
class Rounds {
 public:
  Rounds(const PerfFile& file, Replay& replay) : file_(file), replay_(replay) {}

  void add(const perf_event_header& header, Bytes record) {
    if (header.type == PERF_RECORD_SAMPLE) {
      Round& round = rounds_.back();
      newest_ = std::max(newest_, time_of_sample(record, file_.events().front().attr.sample_type));
      round.samples.insert(round.samples.end(), record.begin(), record.end());
    } else if (header.type < kFirstToolRecord) {
      std::vector<std::byte>& others = other_records_.back();
      others.insert(others.end(), record.begin(), record.end());
      put_build_id(file_, header, std::span(others).last(record.size()));
    } else if (header.type == kFinishedRoundRecord) {
      finish_round();
    }
  }

  void finish_round() {
    replay_.add(other_records_.back());
    replay_.add(rounds_.back().samples);
    rounds_.back().newest = newest_;
    replay_.flush(settled_);
    while (rounds_.size() > 1 && rounds_.front().newest < settled_) rounds_.pop_front();
    settled_ = newest_;
    rounds_.emplace_back();
    if (!other_records_.back().empty()) other_records_.emplace_back();
  }

 private:
  struct Round {
    std::vector<std::byte> samples;
    std::uint64_t newest = 0;
  };

  const PerfFile& file_;
  Replay& replay_;
  std::deque<Round> rounds_{1};
  std::deque<std::vector<std::byte>> other_records_{1};
  std::uint64_t newest_ = 0;
  std::uint64_t settled_ = 0;
};

}  // namespace

void import_perf_file(const PerfFile& file, const PerfImport& import) {
  const Survey found = survey(file);
  if (found.samples == 0) throw file.damaged("it holds no samples");
  ReplayConfig config{.session_directory = import.into.directory,
                      .profile_directory = import.into.current(),
                      .recording = describe_recording(file, import.recording_id),
                      .clock_offset = file.clock_offset().value_or(
                          import.written - static_cast<WallTime>(found.last_time)),
                      .vmlinux = import.vmlinux,
                      .kernel_build_id = to_hex(bytes_of(kernel_build_id(file))),
                      .log = [](const std::string& line) { note(line); }};
  if (has_samples_of_another_kernel(file) && import.vmlinux.empty()) {
    warn(
        "it was recorded under another kernel, so kernel code has no names; "
        "--vmlinux gives them");
  }
  for (const PerfEventEntry& entry : file.events()) {
    config.events.push_back({describe_event(entry), entry.attr, entry.ids});
  }
  make_directories(import.into.samples());
  Replay replay(std::move(config));
  Rounds rounds(file, replay);
  Progress progress("Importing");
  std::uint64_t samples = 0;
  file.for_each_record([&](const perf_event_header& header, Bytes record) {
    if (header.type == PERF_RECORD_SAMPLE) progress.update(++samples, found.samples);
    rounds.add(header, record);
  });
  rounds.finish_round();
  const CollectorStatistics statistics = replay.finish();
  if (!statistics.storage_error.empty()) throw Error(statistics.storage_error);
  for (const Loss& loss : statistics.losses) {
    if (loss.cause == LossCause::kMalformed && loss.count > 0) {
      throw file.damaged(fmt::format("{} of its records cannot be decoded", loss.count));
    }
  }
}

}  // namespace oprof
