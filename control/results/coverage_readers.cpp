// gcov's JSON and lcov's tracefiles. Neither says which binary a line was in, so a source file
// stands as its own image.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "control/results/formats.h"
#include "control/results/result_events.h"
#include "control/results/text_lines.h"

namespace oprof {
namespace {

// Without a count, it was negative: gcov derives most from others, as if every function had
// returned.
void add_executions(Results& results, TaskId task, NamedPlace place,
                    std::optional<std::uint64_t> count) {
  if (!count) {
    results.notice(
        "gcov gave negative counts, which are shown as 0: a function was cut short by a "
        "signal, or threads raced, which -fprofile-update=atomic prevents.");
  }
  static const Event kExecutions =
      exact_event("EXECUTIONS", "times that a line ran", EventKind::kCoverage);
  place.image = place.file;
  results.add(results.event(kExecutions), task, results.location(place),
              stack_root(StackEnd::kNotRecorded), count.value_or(0));
}

void read_gcov_document(const nlohmann::json& document, Results& results, TaskId task) {
  if (!document.contains("gcc_version")) {
    throw Error("it is JSON, but has no \"gcc_version\"", "write it with gcov --json-format");
  }
  const std::filesystem::path directory = document.value("current_working_directory", "");
  for (const nlohmann::json& file : document.at("files")) {
    const std::string path = (directory / file.at("file").get<std::string>()).lexically_normal();
    std::map<std::string, std::uint32_t> first_lines;
    for (const nlohmann::json& function : file.at("functions"))
      first_lines[function.at("name")] = function.at("start_line");
    for (const nlohmann::json& line : file.at("lines")) {
      const std::string function = line.value("function_name", "");
      const nlohmann::json& count = line.at("count");
      if (!count.is_number_integer())
        throw Error("a line's count is no whole number", kWriteItAgain);
      add_executions(
          results, task,
          {.function = function,
           .file = path,
           .line = line.at("line_number"),
           .first_line = first_lines[function]},
          count.is_number_unsigned() ? std::optional(count.get<std::uint64_t>()) : std::nullopt);
    }
  }
}

// One source file's part of a tracefile.
class LcovRecord {
 public:
  explicit LcovRecord(std::string_view file) : file_(file) {}

  void read(std::string_view key, std::string_view value, const TextLines& lines) {
    const auto next_line = [&] { return lines.number<std::uint32_t>(take_until(value, ',')); };
    if (key == "DA") {
      const std::uint32_t line = next_line();
      const bool is_negative = value.starts_with('-');
      const std::uint64_t count = lines.number(take_until(value, ',').substr(is_negative ? 1 : 0));
      counts_.emplace_back(line, is_negative ? std::nullopt : std::optional(count));
    } else if (key == "FN" || key == "FNL") {  // [INDEX,]FIRST[,LAST][,NAME]
      if (key == "FNL") take_until(value, ',');
      const std::uint32_t first = next_line();
      const bool has_last = parse_unsigned(value.substr(0, value.find(',')), 10).has_value();
      const std::uint32_t last = has_last ? next_line() : UINT32_MAX;
      functions_.push_back({first, last, value});
    } else if (key == "FNA" && !functions_.empty() && functions_.back().name.empty()) {
      take_until(value, ',');  // INDEX,COUNT,NAME
      take_until(value, ',');
      functions_.back().name = value;
    }
  }

  // A line belongs to the last function to start before it, of those that are not known to end.
  void add_to(Results& results, TaskId task) {
    std::ranges::stable_sort(functions_, std::greater(), &Extent::first);
    for (const auto& [line, count] : counts_) {
      auto function = std::ranges::lower_bound(functions_, line, std::greater(), &Extent::first);
      while (function != functions_.end() && function->last < line) ++function;
      const Extent within = function == functions_.end() ? Extent{} : *function;
      add_executions(
          results, task,
          {.function = within.name, .file = file_, .line = line, .first_line = within.first},
          count);
    }
  }

 private:
  struct Extent {
    std::uint32_t first = 0;
    std::uint32_t last = 0;
    std::string_view name;
  };

  std::string_view file_;
  std::vector<Extent> functions_;
  std::vector<std::pair<std::uint32_t, std::optional<std::uint64_t>>> counts_;
};

}  // namespace

void read_gcov_json(std::string_view text, Results& results, TaskId task) {
  std::istringstream stream{std::string(text)};
  try {
    for (nlohmann::json document; !(stream >> std::ws).eof();) {
      stream >> document;
      read_gcov_document(document, results, task);
    }
  } catch (const nlohmann::json::exception& error) {
    if (stream.eof()) throw cut_off("its JSON does not end");
    const std::string_view cause = error.what();
    throw Error(std::string(cause.substr(cause.find(' ') + 1, 200)), kWriteItAgain);
  }
}

void read_lcov(std::string_view text, Results& results) {
  TextLines lines(text);
  const TaskId task = results.task("");
  std::optional<LcovRecord> record;
  bool is_whole = false;
  for (std::string_view line; !(line = lines.next()).empty();) {
    is_whole = line == "end_of_record";
    if (!is_whole && line.find(':') == std::string_view::npos)
      throw lines.error("it is not KEY:VALUE");
    const std::string_view key = take_until(line, ':');
    if (key == "SF") {
      if (record) throw lines.error("the file before it has no end_of_record");
      record.emplace(trim(line));
    } else if (!record) {
      if (key != "TN") throw lines.error("it follows no SF:");
    } else if (is_whole) {
      record->add_to(results, task);
      record.reset();
    } else {
      record->read(key, line, lines);
    }
  }
  if (!is_whole) throw cut_off("it does not end with end_of_record");
}

}  // namespace oprof
