// The unusual stretches of time, each with the command that shows more of it.
#include "report/analysis/spikes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <span>

#include "libop/base/text.h"
#include "libop/query/specification.h"
#include "report/analysis/episodes.h"
#include "report/analysis/load.h"
#include "report/analysis/machine_spikes.h"
#include "report/opreport/records.h"

namespace oprof {
namespace {

constexpr std::size_t kSpikesInText = 10;

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("@%+=:,./_-{}").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain) && (word.size() == 1 || word.find('{') == word.npos)) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

// An item of a list of globs that matches only this name.
std::string literal_glob(std::string_view name) {
  std::string glob;
  for (const char c : name) {
    if (std::string_view("*?[\\,").find(c) != std::string_view::npos) glob += '\\';
    glob += c;
  }
  return glob;
}

// The last since: and until: count, so one that may go on in the next word can stay.
std::vector<std::string> without_times(const std::vector<std::string>& words) {
  std::vector<std::string> kept;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const bool is_time = words[at].starts_with("since:") || words[at].starts_with("until:");
    const bool is_whole = at + 1 == words.size() || glob_matches("[a-z]*:*", words[at + 1]);
    if (!is_time || !is_whole) kept.push_back(words[at]);
  }
  return kept;
}

void add_range(std::vector<std::string>& words, TimeRange time) {
  words.push_back(fmt::format("since:@{}.{}", time.begin / kSecond, time.begin % kSecond / kTick));
  const WallTime end = round_down(time.end + kTick - 1, kTick);
  words.push_back(fmt::format("until:@{}.{}", end / kSecond, end % kSecond / kTick));
}

class SpikeList {
 public:
  explicit SpikeList(const Report& report)
      : report_(report),
        profile_(report.profile),
        found_(find_spikes(report.functions, report.detail.time_step)) {}

  void write_text(ReportOutput& out) const {
    report_.write_header(out);
    if (!found_.too_short) {
      write_unusual(out);
    } else {
      out.line(fmt::format("It takes at least {} to tell what is usual: select more time.",
                           format_duration(kFewestSteps * found_.step)));
    }
    write_machine_spikes(out);
  }

  void write_records(ReportOutput& out) const {
    std::vector<ReportRecord> records;
    records.reserve(found_.spikes.size() + of_machine_.size());
    for (const Spike& spike : found_.spikes) records.push_back(record_of(spike));
    for (const MachineSpike& spike : of_machine_) records.push_back(record_of(spike));
    records.resize(std::min(records.size(), report_.options.most_rows()));
    RecordWriter writer(report_, out, "spikes");
    writer.name_fields(record_of(MachineSpike{}));
    for (const ReportRecord& record : records) writer.write(record);
    writer.finish();
  }

 private:
  void write_unusual(ReportOutput& out) const {
    if (report_.options.header) {
      out.line(fmt::format("{}, in steps of {}",
                           !found_.spikes.empty() ? "Unusual stretches, worst first"
                           : of_machine_.empty()  ? "Nothing unusual"
                                                  : "Nothing unusual in the samples",
                           format_duration(found_.step)));
    }
    const std::size_t shown =
        std::min(found_.spikes.size(), report_.options.top.value_or(kSpikesInText));
    for (const Spike& spike : std::span(found_.spikes).first(shown)) {
      out.line("");
      out.line(fmt::format("{} for {}: {}, in {}", format_time(spike.time.begin),
                           format_duration(spike.time.length()), printable(describe(spike)),
                           printable(report_.functions.name(spike.function))));
      out.line(fmt::format("    {}, where {} is usual{}", amount(spike, spike.weight),
                           amount(spike, spike.usual_weight),
                           spike.samples_lost ? " (samples lost)" : ""));
      if (!spike.also.empty()) out.line("    also " + printable(describe_others(spike)));
      out.line("    " + printable(command_for(spike)));
    }
    if (shown == found_.spikes.size()) return;
    out.line("");
    out.line(fmt::format("{} more: see them with --top", found_.spikes.size() - shown));
  }

  void write_machine_spikes(ReportOutput& out) const {
    std::map<std::string_view, std::size_t> seen;  // By kind.
    std::size_t hidden = 0;
    for (const MachineSpike& spike : of_machine_) {
      if (++seen[spike.kind] > report_.options.top.value_or(kSpikesInText)) {
        ++hidden;
        continue;
      }
      const std::string length =
          spike.time.empty() ? "" : " for " + format_duration(spike.time.length());
      out.line("");
      out.line(fmt::format("{}{}: {}", format_time(spike.time.begin), length, spike.text));
      out.line("    " + printable(command_for(spike)));
    }
    if (hidden == 0) return;
    out.line("");
    out.line(fmt::format("{} more of memory and tunables: see them with --top", hidden));
  }

  [[nodiscard]] ReportRecord record_of(const MachineSpike& spike) const {
    const ProcessMemory* process = spike.process;
    const auto bytes = [&](std::uint64_t size) {
      return process != nullptr && !process->readings.empty() ? std::optional(size) : std::nullopt;
    };
    return ReportRecord()
        .time("begin", spike.time.begin)
        .time("end", spike.time.end)
        .add("kind", std::string(spike.kind))
        .add("event")
        .add("runnable", false)
        .text("program", process == nullptr         ? ""
                         : process->program.empty() ? process->name
                                                    : process->program)
        .add("symbol")
        .add("image")
        .maybe("weight", bytes(spike.bytes))
        .maybe("usual_weight", bytes(spike.bytes_before))
        .text("unit", process == nullptr ? "" : std::string(unit_name(Unit::kBytes)))
        .add("samples_lost", false)
        .add("also")
        .add("command", command_for(spike))
        .add("text", spike.text);
  }

  [[nodiscard]] ReportRecord record_of(const Spike& spike) const {
    const Event& event = profile_.events[spike.event];
    return ReportRecord()
        .time("begin", spike.time.begin)
        .time("end", spike.time.end)
        .add("kind", std::string(spike_kind_name(spike.kind)))
        .add("event", event.name)
        .add("runnable", spike.runnable)
        .add("program", profile_.images[spike.program].path)
        .add("symbol", report_.functions.name(spike.function))
        .add("image", report_.functions.image(spike.function).path)
        .number("weight", std::llround(spike.weight))
        .number("usual_weight", std::llround(spike.usual_weight))
        .add("unit", std::string(event.unit()))
        .add("samples_lost", spike.samples_lost)
        .text("also", describe_others(spike))
        .add("command", command_for(spike))
        .add("text", describe(spike));
  }

  [[nodiscard]] std::string describe(const Symptom& symptom) const {
    return describe_symptom(profile_, symptom, report_.options.long_filenames);
  }

  [[nodiscard]] std::string describe_others(const Spike& spike) const {
    constexpr std::size_t kMostOthers = 4;
    std::vector<std::string> others;
    for (const Symptom& other : spike.also) {
      if (others.size() < kMostOthers) others.push_back(describe(other));
    }
    if (spike.also.size() > kMostOthers) {
      others.push_back(fmt::format("{} more", spike.also.size() - kMostOthers));
    }
    return join(others, "; ");
  }

  [[nodiscard]] std::string amount(const Spike& spike, double weight) const {
    const Measure measure = profile_.events[spike.event].measure;
    return weight < 1 ? "none" : format_weight(std::llround(weight), measure.unit);
  }

  [[nodiscard]] std::vector<std::string> start_command(const char* view) const {
    ReadOptions read = report_.options.read;
    // Where a server keeps its secrets is nothing for its clients.
    if (report_.options.served) read.fleet.credentials_file = read.fleet.ca_file = "";
    std::vector<std::string> words = words_of(read);
    words.insert(words.begin(), {"opreport", view});
    return words;
  }

  [[nodiscard]] std::string command_for(const MachineSpike& spike) const {
    std::vector<std::string> words =
        start_command(spike.process != nullptr ? "--memory" : "--tunables");
    words.insert(words.end(), report_.options.words.begin(), report_.options.words.end());
    if (spike.process != nullptr && selected_.tgids.empty()) {
      words.push_back(fmt::format("tgid:{}", spike.process->pid));
    }
    std::ranges::transform(words, words.begin(), shell_word);
    return join(words, " ");
  }

  [[nodiscard]] std::string command_for(const Spike& spike) const {
    const ReportOptions& options = report_.options;
    const Event& event = profile_.events[spike.event];
    const bool stacks = event.stack_depth != 0;
    std::vector<std::string> words =
        start_command(stacks && spike.kind != SpikeKind::kDip ? "--tree" : "-l");
    // Else the threads that are always waiting would drown it.
    if (stacks && !loads_cpus(event) && event.weighs_time() &&
        report_.functions.is_named(spike.function)) {
      words.push_back("--focus=" + literal_glob(report_.functions.name(spike.function)));
    }
    for (std::string& word : without_times(options.words)) words.push_back(std::move(word));
    const Image& program = profile_.images[spike.program];
    if (selected_.images.empty() && program.kind == ImageKind::kFile) {
      words.push_back("image:" + literal_glob(program.path));
    }
    if (selected_.events.empty() && profile_.events.size() > 1) {
      words.push_back("event:" + literal_glob(event.name));
    }
    if (spike.kind == SpikeKind::kDip) {
      // What is missing shows only beside the time before.
      const TimeRange before{std::max<WallTime>(spike.time.begin - spike.time.length(), 0),
                             spike.time.begin};
      for (const TimeRange side : {before, spike.time}) {
        words.emplace_back("{");
        add_range(words, side);
        words.emplace_back("}");
      }
    } else {
      add_range(words, spike.time);
    }
    std::ranges::transform(words, words.begin(), shell_word);
    return join(words, " ");
  }

  const Report& report_;
  const Profile& profile_;
  const Specification selected_ = parse_specification(report_.options.words);
  const Spikes found_;
  const std::vector<MachineSpike> of_machine_ = machine_spikes(profile_);
};

void add_spikes_detail(Detail& detail, const ReportOptions& options, TimeRange stored) {
  detail = with_load(detail, options.step != 0 ? options.step : spike_step(stored));
  detail.stacks = detail.memory = detail.tunables = true;
}

void write_spikes(const Report& report, ReportOutput& out) {
  const SpikeList list(report);
  report.options.writes_records() ? list.write_records(out) : list.write_text(out);
}

}  // namespace

const View kSpikesView = {
    .name = "spikes",
    .help = "when it went wrong: bursts, dips, new stacks, memory and tunables",
    .write = write_spikes,
    .add_detail = add_spikes_detail,
    .takes_step = true,
    .shows_parked = true};

}  // namespace oprof
