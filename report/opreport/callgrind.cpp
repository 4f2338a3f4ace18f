// The format of Valgrind's callgrind, for KCachegrind and callgrind_annotate.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

// A name is written out once, as "(7) name", and is "(7)" from then on.
class CallgrindNames {
 public:
  std::string operator()(std::string_view name) {
    const auto [at, fresh] =
        ids_.try_emplace(name.empty() ? "???" : printable(name), ids_.size() + 1);
    return fresh ? fmt::format("({}) {}", at->second, at->first) : fmt::format("({})", at->second);
  }

 private:
  std::unordered_map<std::string, std::size_t> ids_;
};

class CallgrindWriter {
 public:
  CallgrindWriter(const Report& report, ReportOutput& out)
      : report_(report),
        out_(out),
        costs_(report.columns.size()),
        lines_(report.profile.locations.size()),
        homes_(report.functions.size()) {
    for (std::size_t column = 0; column < report.columns.size(); ++column) {
      add_costs(column);
      running_.emplace_back(report.scale(column));
    }
  }

  void write() {
    write_header();
    std::vector<RowId> order(costs_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](RowId row) { return costs_.key(row); });
    std::optional<FunctionId> current;
    for (const RowId row : order) {
      const RowKey& key = costs_.key(row);
      if (key.function != current) {
        current = key.function;
        out_.write("\n");
        write_names("ob", "fl", "fn", key.function);
      }
      if (key.label == kSelf) {
        write_self(key.place, costs_.cells(row));
      } else {
        write_call(key.place, key.label, costs_.cells(row));
      }
    }
  }

 private:
  // In a key of `costs_`, `place` is the line and `label` the function that is called there.
  static constexpr FunctionId kSelf = kTruncatedFunction;

  SourceLine home(FunctionId function) {
    if (!homes_[function]) homes_[function] = report_.function_line(function);
    return *homes_[function];
  }

  // Readers take a change of file for another function, so a line elsewhere counts as its first.
  std::uint32_t line_at(LocationId id) {
    if (!lines_[id]) {
      const SourceLine start = home(report_.functions.at(id));
      const SourceLine line = report_.sources.frame_in_function(id).position;
      lines_[id] = line.file == start.file ? line.line : start.line;
    }
    return *lines_[id];
  }

  void add_costs(std::size_t column) {
    std::vector<std::uint32_t> frame_of(report_.profile.locations.size());
    std::iota(frame_of.begin(), frame_of.end(), 1);
    const CallTree tree =
        top_down_tree(report_.profile, frame_of, of_event(report_.columns[column].event));
    const auto function_of = [&](CallTree::NodeId id) {
      const std::uint32_t frame = tree[id].frame;
      return frame == 0 ? kTruncatedFunction : report_.functions.at(frame - 1);
    };
    // Readers sum the calls to a function for its total, so only its outermost call has a cost.
    std::vector<std::uint32_t> open(report_.functions.size());
    tree.walk(
        [&](CallTree::NodeId id) {
          const CallTree::Node& node = tree[id];
          const FunctionId function = function_of(id);
          const FunctionId caller = function_of(node.parent);
          const bool outermost = open[function]++ == 0;
          if (!tree.self(id).empty()) {
            costs_.add(costs_.row({.function = function, .place = line_at(node.frame - 1)}), column,
                       tree.self(id));
          }
          if (node.parent != CallTree::kRoot) {
            const std::uint32_t line =
                caller == kTruncatedFunction ? 0 : line_at(tree[node.parent].frame - 1);
            costs_.add(costs_.row({.function = caller, .label = function, .place = line}), column,
                       outermost ? tree.total(id) : Tally{});
          }
          return true;
        },
        [&](CallTree::NodeId id) { --open[function_of(id)]; });
  }

  void write_header() {
    out_.line("# callgrind format");
    out_.line("version: 1");
    out_.line("creator: opreport");
    const std::string& command = report_.profile.command;
    out_.line("cmd: " + printable(command.empty() ? report_.options.command_line : command));
    for (const std::string& line : export_comments(report_.profile)) out_.line("desc: " + line);
    out_.line("positions: line");
    std::vector<std::string> names;
    std::string totals;
    for (std::size_t column = 0; column < report_.columns.size(); ++column) {
      const Scale& scale = report_.scale(column);
      std::string name = report_.event(column).name + (scale.unit == "nanoseconds" ? "_ns" : "");
      std::ranges::replace_if(
          name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
      if (std::ranges::count(names, name) != 0) name += std::to_string(column);
      out_.line(fmt::format("event: {} : {} ({})", name, printable(report_.event(column).name),
                            report_.scale(column).unit));
      names.push_back(name);
      totals += fmt::format(" {}", scale.value(scale.total));
    }
    out_.line("events: " + join(names, " "));
    out_.line("summary:" + totals);
  }

  void write_names(const char* object, const char* file, const char* name, FunctionId function) {
    const Image& image = report_.functions.image(function);
    const SourceLine start = home(function);
    out_.line(fmt::format("{}={}", object, objects_(image.path)));
    out_.line(fmt::format("{}={}", file, files_(start.file)));
    out_.line(fmt::format("{}={}", name, names_(report_.functions.name(function))));
  }

  void write_self(std::uint32_t line, Cells cells) {
    std::string text = std::to_string(line);
    for (std::size_t column = 0; column < cells.size(); ++column) {
      text += fmt::format(" {}", running_[column].next(cells[column]));
    }
    out_.line(text);
  }

  void write_call(std::uint32_t line, FunctionId callee, Cells cells) {
    write_names("cob", "cfi", "cfn", callee);
    // Samples stand in for the number of calls, which sampling cannot know.
    out_.line(fmt::format("calls={} {}", std::max<std::uint64_t>(cells[0].samples, 1),
                          home(callee).line));
    std::string text = std::to_string(line);
    for (std::size_t column = 0; column < cells.size(); ++column) {
      text += fmt::format(" {}", report_.scale(column).value(cells[column]));
    }
    out_.line(text);
  }

  const Report& report_;
  ReportOutput& out_;
  TallyTable costs_;
  std::vector<std::optional<std::uint32_t>> lines_;
  std::vector<std::optional<SourceLine>> homes_;
  std::vector<RunningValue> running_;
  CallgrindNames objects_;
  CallgrindNames files_;
  CallgrindNames names_;
};

}  // namespace

void write_callgrind(const Report& report, ReportOutput& out) {
  CallgrindWriter(report, out).write();
}

}  // namespace oprof
