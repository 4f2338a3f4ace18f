// opreport --processes: the process tree, its slowest source files, and when CPUs stood idle.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "libop/base/error.h"
#include "libop/base/text.h"
#include "libop/present/endings.h"
#include "libop/present/phrases.h"
#include "report/analysis/idle_cpus.h"
#include "report/analysis/process_tree.h"
#include "report/analysis/waits.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

constexpr std::size_t kSmallTree = 40;       // It is shown whole.
constexpr std::size_t kProcessesApart = 20;  // Of a larger one, besides their ancestors.
constexpr std::size_t kBarWidth = 30;
constexpr std::size_t kCommandWidth = 64;
constexpr std::size_t kDeepestIndent = 24;
constexpr std::size_t kSlowestSources = 10;
constexpr std::size_t kIdleStretches = 10;
constexpr double kNotableLoad = 0.2;  // CPUs

// A build's files share their first directories, which say nothing.
std::size_t common_directory_length(const ProcessTree& tree) {
  std::optional<std::string_view> common;
  for (const ProcessNode& node : tree.nodes) {
    if (!node.source.starts_with('/')) continue;
    const std::string_view source = node.source;
    std::string_view shared = common.value_or(source);
    shared = shared.substr(
        0, std::mismatch(shared.begin(), shared.end(), source.begin(), source.end()).first -
               shared.begin());
    common = shared.substr(0, shared.rfind('/') + 1);
  }
  return common && common->size() > 1 ? common->size() : 0;
}

class ProcessText {
 public:
  ProcessText(const Profile& profile, const ProcessTree& tree, const IdleCpus& load,
              const ReportOptions& options)
      : profile_(profile),
        tree_(tree),
        load_(load),
        options_(options),
        range_(profile.range()),
        has_runnable_(has_counts_of(profile, EventKind::kOffCpu)),
        directory_length_(common_directory_length(tree)) {}

  std::string write() && {
    choose_rows();
    add_tree();
    add_sources();
    add_idle_time();
    return std::move(text_);
  }

 private:
  // A process matters by its CPU time, or by the wall time that its children do not explain, unless
  // it is merely always there.
  void choose_rows() {
    std::vector<Nanoseconds> weights;
    weights.reserve(tree_.nodes.size());
    for (const ProcessNode& node : tree_.nodes) {
      const bool always_there = node.process->start < range_.begin && node.process->end == 0;
      Nanoseconds own_wall = always_there ? 0 : node.wall;
      for (const std::size_t child : node.children) own_wall -= tree_.nodes[child].wall;
      weights.push_back(std::max(node.cpu.value_or(0), own_wall));
    }
    const Nanoseconds recorded = covered_time(profile_, range_);
    Nanoseconds least = std::llround(options_.threshold.value_or(0) / 100 * recorded);
    if (!options_.threshold && weights.size() > kSmallTree) {
      std::vector<Nanoseconds> sorted = weights;
      std::ranges::sort(sorted, std::greater());
      least = std::max(sorted[kProcessesApart] + 1, recorded / 100);
    }
    if (options_.top && weights.size() > *options_.top) {
      std::vector<Nanoseconds> sorted = weights;
      std::ranges::sort(sorted, std::greater());
      least = std::max(options_.threshold ? least : 0, sorted[*options_.top] + 1);
    }
    shown_.resize(weights.size());
    for (std::size_t i = weights.size(); i-- > 0;) {
      shown_[i] = shown_[i] || weights[i] >= least ||
                  (!options_.top && has_crashed(*tree_.nodes[i].process));
      const std::optional<std::size_t> parent = tree_.nodes[i].parent;
      if (shown_[i] && parent) shown_[*parent] = true;
    }
  }

  [[nodiscard]] TimeRange bar_cell(std::size_t cell) const {
    const auto edge = [&](std::size_t at) {
      return range_.begin + std::llround(static_cast<double>(range_.length()) * at / kBarWidth);
    };
    return {edge(cell), edge(cell + 1)};
  }

  void draw_life(std::string& bar, const ProcessNode& node, char mark) const {
    const TimeRange life = {node.life.begin, std::max(node.life.end, node.life.begin + 1)};
    for (std::size_t cell = 0; cell < kBarWidth; ++cell) {
      if (bar_cell(cell).overlaps(life)) bar[cell] = mark;
    }
  }

  [[nodiscard]] std::string source_name(const std::string& source) const {
    return printable(source.starts_with('/') ? source.substr(directory_length_) : source);
  }

  // A compiler's options would push its file out of sight.
  [[nodiscard]] std::string title_of(const ProcessNode& node) const {
    const Process& process = *node.process;
    if (const std::string source = compiled_source(process); !source.empty()) {
      return printable(process.name) + " " + source_name(source);
    }
    const std::string command = command_of(process);
    const std::size_t first_word = process.command_line.find('\0');
    return shortened(process.name + command.substr(std::min(first_word, command.size())),
                     kCommandWidth);
  }

  void add_line(const std::vector<std::string>& numbers, const std::string& bar,
                const std::string& pid, const std::string& title) {
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (i != 4 || has_runnable_) text_ += fmt::format("{:>9} ", numbers[i]);
    }
    text_ += fmt::format("|{:{}}| {:>7}  {}\n", bar, kBarWidth, pid, title);
  }

  void add_process(const ProcessNode& node, const std::string& indent) {
    const std::string failure = failure_of(*node.process);
    std::string bar(kBarWidth, ' ');
    const bool busy = (node.cpu.value_or(0) + node.runnable) * 2 >= node.wall;
    draw_life(bar, node, busy ? '#' : !node.cpu || node.samples_lost ? '?' : '-');
    add_line({in_seconds(node.life.begin - range_.begin), in_seconds(node.wall),
              (node.samples_lost ? ">" : "") + in_seconds(node.cpu),
              (node.samples_lost ? "<" : "") + in_seconds(node.waiting()),
              in_seconds(node.runnable), in_seconds(node.tree_cpu)},
             bar, std::to_string(node.process->pid),
             indent + title_of(node) + (failure.empty() ? "" : " [" + failure + "]"));
  }

  // One row for the children that are not shown, with their descendants.
  void add_crowd(std::vector<std::size_t> members, const std::string& indent) {
    if (members.size() == 1 && tree_.nodes[members[0]].children.empty()) {
      return add_process(tree_.nodes[members[0]], indent);
    }
    std::string bar(kBarWidth, ' ');
    std::map<std::string, Spent> names;
    std::optional<Nanoseconds> cpu = 0;
    Nanoseconds runnable = 0;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const ProcessNode& node = tree_.nodes[members[i]];
      members.insert(members.end(), node.children.begin(), node.children.end());
      draw_life(bar, node, '.');
      names[node.process->name] += {1, node.cpu.value_or(0)};
      cpu = sum_of(cpu, node.cpu);
      runnable += node.runnable;
    }
    std::vector<std::string> listed;
    for (const auto* entry : by_time(names)) {
      if (listed.size() == 4) {
        listed.emplace_back("...");
        break;
      }
      listed.push_back(fmt::format("{} {}", entry->second.samples, shortened(entry->first, 24)));
    }
    add_line({in_seconds(tree_.nodes[members[0]].life.begin - range_.begin), "", in_seconds(cpu),
              "", in_seconds(runnable), in_seconds(cpu)},
             bar, "", fmt::format("{}({} more: {})", indent, members.size(), join(listed, ", ")));
  }

  // Without recursion: a chain of processes can be as deep as it likes.
  void add_tree() {
    if (options_.header) {
      add_line({"start (s)", "wall", "cpu", "waiting", "runnable", "tree cpu"},
               "# mostly busy - mostly waiting", "pid", "command");
    }
    struct Level {
      const std::vector<std::size_t>* siblings;
      std::size_t next = 0;
      std::vector<std::size_t> crowd;
    };
    std::vector<Level> levels = {{&tree_.roots}};
    while (!levels.empty()) {
      const std::string indent(2 * std::min(levels.size() - 1, kDeepestIndent), ' ');
      Level& level = levels.back();
      if (level.next == level.siblings->size()) {
        if (!level.crowd.empty()) add_crowd(std::move(level.crowd), indent);
        levels.pop_back();
      } else if (const std::size_t index = (*level.siblings)[level.next++]; shown_[index]) {
        add_process(tree_.nodes[index], indent);
        levels.push_back({&tree_.nodes[index].children});
      } else {
        level.crowd.push_back(index);
      }
    }
    if (load_.known()) add_load_bar();
    if (!options_.header) return;
    if (std::ranges::any_of(tree_.nodes, [](const ProcessNode& node) { return !node.cpu; })) {
      text_ += "Note: - is CPU time that no clock measured\n";
    }
    if (!profile_.lossy_ranges.empty()) {
      text_ +=
          "Note: samples were lost, so > and < are bounds, and busy CPUs are estimated or "
          "unknown\n";
    }
  }

  void add_load_bar() {
    std::string bar;
    for (std::size_t cell = 0; cell < kBarWidth; ++cell) {
      const std::optional<double> busy = load_.busy_cpus(bar_cell(cell));
      const double digit =
          load_.cpus() <= 9 ? busy.value_or(0) : busy.value_or(0) * 9 / load_.cpus();
      bar += busy ? static_cast<char>('0' + std::lround(digit))
             : covered_time(profile_, bar_cell(cell)) != 0 ? '?'
                                                           : ' ';
    }
    add_line(
        std::vector<std::string>(6), bar, "",
        fmt::format("busy CPUs, {}of {}", load_.cpus() <= 9 ? "" : "in ninths ", load_.cpus()));
  }

  void add_sources() {
    std::vector<const ProcessNode*> compilers;
    for (const ProcessNode& node : tree_.nodes) {
      if (!node.source.empty()) compilers.push_back(&node);
    }
    if (compilers.empty()) return;
    std::ranges::stable_sort(
        compilers, [](const auto* a, const auto* b) { return a->tree_cpu > b->tree_cpu; });
    text_ += fmt::format("\nSlowest source files, of {}:\n", compilers.size());
    if (options_.header) text_ += "start (s)      wall       cpu      pid  file\n";
    if (options_.top || options_.threshold != 0)
      compilers.resize(std::min(compilers.size(), options_.top.value_or(kSlowestSources)));
    for (const ProcessNode* node : compilers) {
      text_ +=
          fmt::format("{:>9} {:>9} {:>9}  {:>7}  {}\n", in_seconds(node->life.begin - range_.begin),
                      in_seconds(node->wall), in_seconds(node->tree_cpu), node->process->pid,
                      source_name(node->source));
    }
  }

  void add_other_load(double own) {
    const double all = percent_of_time(profile_.busy_time, profile_.busy_time + profile_.idle_time);
    const double others = all / 100 * load_.cpus() - own;
    if (others < kNotableLoad) return;
    text_ +=
        fmt::format("Others kept {:.2f} busy, and may have used what these left idle.\n", others);
  }

  void add_idle_time() {
    const std::optional<double> busy = load_.busy_cpus(range_);
    if (!busy) return;
    text_ += fmt::format("\nThese processes kept {:.2f} of {} busy on average.\n", *busy,
                         counted(load_.cpus(), "CPU", "CPUs"));
    add_other_load(*busy);
    std::vector<IdleStretch> stretches = load_.idle_stretches();
    if (options_.threshold != 0) {
      std::erase_if(stretches, [](const IdleStretch& idle) { return idle.range.length() < kTick; });
      std::ranges::stable_sort(stretches, [](const auto& a, const auto& b) {
        return a.range.length() > b.range.length();
      });
      stretches.resize(std::min(stretches.size(), kIdleStretches));
      std::ranges::sort(stretches,
                        [](const auto& a, const auto& b) { return a.range.begin < b.range.begin; });
    }
    if (stretches.empty()) return;
    text_ += "The longest times that they left a CPU idle:\n";
    if (options_.header) text_ += "start (s)      wall idle CPUs  running meanwhile\n";
    for (const IdleStretch& stretch : stretches) {
      const std::optional<std::size_t> busiest = stretch.busiest;
      text_ +=
          fmt::format("{:>9} {:>9} {:>9}  {}\n", in_seconds(stretch.range.begin - range_.begin, 1),
                      in_seconds(stretch.range.length(), 1), stretch.idle_cpus,
                      busiest ? title_of(tree_.nodes[*busiest]) : "-");
    }
  }

  const Profile& profile_;
  const ProcessTree& tree_;
  const IdleCpus& load_;
  const ReportOptions& options_;
  TimeRange range_;
  bool has_runnable_;
  std::size_t directory_length_;
  std::vector<bool> shown_;
  std::string text_;
};

ReportRecord process_record(const char* kind, Nanoseconds start, Nanoseconds wall) {
  return ReportRecord().add("kind", kind).add("start", start).add("wall", wall);
}

void write_process_records(const Report& report, const ProcessTree& tree, const IdleCpus& load,
                           ReportOutput& out) {
  RecordWriter writer(report, out, "processes");
  const bool has_runnable = has_counts_of(report.profile, EventKind::kOffCpu);
  const WallTime begin = report.profile.range().begin;
  std::vector<ProcessNode> nodes = tree.nodes;
  report.options.keep_top(nodes, &ProcessNode::cpu);
  for (const ProcessNode& node : nodes) {
    const Process& process = *node.process;
    writer.write(process_record("process", node.life.begin - begin, node.wall)
                     .number("pid", process.pid)
                     .number("parent_pid", process.parent_pid)
                     .add("name", process.name)
                     .text("command", command_of(process))
                     .text("source", node.source)
                     .maybe("cpu", node.cpu)
                     .maybe("waiting", node.waiting())
                     .maybe("runnable", has_runnable ? std::optional(node.runnable) : std::nullopt)
                     .maybe("tree_cpu", node.tree_cpu)
                     .number("samples", node.samples)
                     .add("idle_cpus")
                     .add("unit", "nanoseconds")
                     .add("samples_lost", node.samples_lost)
                     .ending(process));
  }
  if (report.options.top) return writer.finish();
  for (const IdleStretch& stretch : load.idle_stretches()) {
    ReportRecord record =
        process_record("idle", stretch.range.begin - begin, stretch.range.length());
    for (const char* name : {"pid", "parent_pid", "name", "command", "source", "cpu", "waiting",
                             "runnable", "tree_cpu", "samples"}) {
      record.add(name);
    }
    writer.write(record.number("idle_cpus", stretch.idle_cpus)
                     .add("unit", "nanoseconds")
                     .add("samples_lost", false)
                     .ending({}));
  }
  writer.finish();
}

void write_processes(const Report& report, ReportOutput& out) {
  if (report.profile.processes.empty()) {
    throw Error("the selected profile holds no record of processes",
                "record with operf or opcontrol, or select more");
  }
  const ProcessTree tree(report.profile);
  const IdleCpus load(report.profile, tree);
  if (report.options.writes_records()) return write_process_records(report, tree, load, out);
  report.write_header(out);
  out.write(ProcessText(report.profile, tree, load, report.options).write());
}

void add_process_detail(Detail& detail, const ReportOptions&, TimeRange stored) {
  detail = with_load(detail, load_step(stored.length()));
  detail.threads = detail.processes = detail.may_lack_counts = true;
}

}  // namespace

const View kProcessesView = {.name = "processes",
                             .help = "the process tree, with wall, CPU and waiting time",
                             .write = write_processes,
                             .add_detail = add_process_detail,
                             .shows_parked = true};

}  // namespace oprof
