// The "Callgrind Format Specification" of Valgrind's manual, of which cachegrind's is a part.
#include <algorithm>
#include <array>
#include <cctype>

#include "control/results/caller_graph.h"
#include "control/results/formats.h"
#include "control/results/result_events.h"
#include "control/results/text_lines.h"
#include "libop/base/files.h"

namespace oprof {
namespace {

struct SimulatedEvent {
  const char* name;
  const char* what;
  std::string_view cache;
  std::array<std::string_view, 3> columns;  // It is their sum.
};
constexpr SimulatedEvent kSimulatedEvents[] = {
    {"SIM_INSTRUCTIONS", "instructions", "", {"Ir"}},
    {"SIM_L1D_MISSES", "misses of the L1 data cache", "D1", {"D1mr", "D1mw"}},
    {"SIM_L1I_MISSES", "misses of the L1 instruction cache", "I1", {"I1mr"}},
    {"SIM_LL_MISSES", "misses of the last-level cache", "LL", {"ILmr", "DLmr", "DLmw"}},
    {"SIM_BRANCH_MISSES", "mispredicted branches", "", {"Bcm", "Bim"}}};
// Accesses and branches, whether they missed or not.
constexpr std::string_view kColumnsLeftOut[] = {"Dr", "Dw", "Bc", "Bi"};
constexpr std::size_t kMostCallgrindColumns = 64;

// Without the callers and the level of recursion, which follow after quotes: "f'2'main".
std::string_view plain_function(std::string_view name) {
  for (std::size_t at = 1; (at = name.find('\'', at)) != std::string_view::npos; ++at) {
    // Else it is one of Rust's lifetimes.
    if (std::string_view("<& ").find(name[at - 1]) == std::string_view::npos)
      name = name.substr(0, at);
  }
  return name.starts_with("0x") ? "" : name.substr(0, name.find("@@"));
}

bool is_library(std::string_view path) {
  return path.ends_with(".so") || base_name(path).find(".so.") != std::string_view::npos;
}

// "(7) name" defines a name, and "(7)" uses it.
class CompressedNames {
 public:
  std::uint32_t read(std::string_view text, const TextLines& lines) {
    if (text.size() < 3 || text[0] != '(' || std::isdigit(static_cast<unsigned char>(text[1])) == 0)
      return id_of(text);
    const std::uint64_t number = lines.number(take_until(text, ')').substr(1));
    if (!text.empty()) return numbers_[number] = id_of(trim(text));
    const auto known = numbers_.find(number);
    if (known == numbers_.end()) throw lines.error(fmt::format("({}) names nothing", number));
    return known->second;
  }
  std::string_view operator[](std::uint32_t id) const { return names_[id]; }

 private:
  std::uint32_t id_of(std::string_view name) {
    const auto [at, is_new] = ids_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    return at->second;
  }

  std::vector<std::string_view> names_ = {""};
  std::unordered_map<std::string_view, std::uint32_t> ids_ = {{"", 0}, {"???", 0}};
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
};

class CallgrindReader {
 public:
  CallgrindReader(std::string_view text, Results& results, std::uint32_t known_callers)
      : lines_(text), results_(results), known_callers_(known_callers) {}

  void read() {
    for (std::string_view line; !(line = lines_.next()).empty();) {
      if (std::isalpha(static_cast<unsigned char>(line[0])) == 0) {
        read_costs(line);
        continue;
      }
      const std::size_t mark = line.find_first_of("=:");
      if (mark == std::string_view::npos) throw lines_.error("it has neither a key nor costs");
      const std::string_view value = trim(line.substr(mark + 1));
      line[mark] == '=' ? read_name(line.substr(0, mark), value)
                        : read_header(line.substr(0, mark), value);
    }
    if (events_.empty()) throw cut_off("it has no line \"events:\"");
    if (is_closed_) return;
    if (creator_.starts_with("callgrind")) throw cut_off("it does not end with \"totals:\"");
    // Other tools may leave the sums out, but cachegrind, which names no creator, ends with them.
    const bool is_cachegrinds = creator_.empty() && !command_.empty() && !has_version_;
    if (is_cachegrinds && !summary_) throw cut_off("it does not end with \"summary:\"");
    if (summary_ && (is_cachegrinds || creator_ == "opreport")) check_sums(*summary_);
    if (in_call_) throw cut_off("its last call has no costs");
    finish_part();
  }

 private:
  using Node = CallerGraph::Node;
  static constexpr Node kNoCallee = ~Node{0};
  static constexpr std::size_t kLeftOut = SIZE_MAX;

  struct Names {
    std::uint32_t object = 0;
    std::uint32_t file = 0;
    std::uint32_t name = 0;

    auto operator<=>(const Names&) const = default;
  };
  struct Routine {
    Names names;
    std::uint64_t lowest_address = UINT64_MAX;
    std::uint32_t first_line = 0;
  };
  struct Row {
    Node function = 0;
    Node callee = kNoCallee;
    std::uint64_t address = 0;
    std::uint32_t file = 0;
    std::uint32_t line = 0;
  };

  void read_header(std::string_view key, std::string_view value) {
    if (key == "version") has_version_ = true;
    if (key == "creator") creator_ = value;
    if (key == "cmd") command_ = value;
    if (key == "pid") pid_ = lines_.number<std::uint32_t>(value);
    if (key == "thread") thread_ = lines_.number<std::uint32_t>(value);
    if (key == "summary") summary_ = value;
    if (key == "positions") positions_ = split_words(value);
    if (key == "events") read_events(value);
    if (key == "part") is_closed_ = false;
    if (key == "desc") {
      const std::string_view what = take_until(value, ':');
      if (what.ends_with(" cache")) caches_[what.substr(0, what.find(' '))] = trim(value);
    }
    if (key == "totals") {
      check_sums(value);
      finish_part();
    }
  }

  void read_events(std::string_view value) {
    if (!rows_.empty()) finish_part();
    const std::vector<std::string_view> columns = split_words(value);
    if (columns.empty() || columns.size() > kMostCallgrindColumns)
      throw lines_.error(fmt::format("it must name 1 to {} events", kMostCallgrindColumns));
    events_.clear();
    sums_.assign(columns.size(), 0);
    slots_.assign(columns.size(), kLeftOut);
    for (const SimulatedEvent& simulated : kSimulatedEvents) {
      for (std::size_t column = 0; column < columns.size(); ++column) {
        if (std::ranges::count(simulated.columns, columns[column]) != 0)
          slots_[column] = events_.size();
      }
      if (std::ranges::count(slots_, events_.size()) == 0) continue;
      const std::string_view cache = caches_[simulated.cache];
      Event event = exact_event(
          simulated.name,
          fmt::format("simulated {}{}{}", simulated.what, cache.empty() ? "" : ": ", cache),
          EventKind::kSimulated);
      event.kernel = false;
      events_.push_back(results_.event(event));
    }
    const bool is_valgrinds = !events_.empty();
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (slots_[column] != kLeftOut ||
          (is_valgrinds && std::ranges::count(kColumnsLeftOut, columns[column]) != 0)) {
        continue;
      }
      slots_[column] = events_.size();
      events_.push_back(results_.event(imported_event(std::string(columns[column]))));
    }
  }

  void read_name(std::string_view key, std::string_view value) {
    if (key == "ob") {
      current_.object = objects_.read(value, lines_);
    } else if (key == "fl") {
      current_.file = file_ = files_.read(value, lines_);
    } else if (key == "fi" || key == "fe") {
      file_ = files_.read(value, lines_);
    } else if (key == "fn") {
      current_.name = functions_.read(value, lines_);
      file_ = current_.file;
    } else if (key == "cob") {
      called_object_ = objects_.read(value, lines_);
    } else if (key == "cfi" || key == "cfl") {
      called_file_ = files_.read(value, lines_);
    } else if (key == "cfn") {
      called_name_ = functions_.read(value, lines_);
    } else if (key == "jfi" || key == "jfn") {
      (key == "jfi" ? files_ : functions_).read(value, lines_);
    } else if (key == "calls") {
      in_call_ = true;
    } else if (key != "jump" && key != "jcnd") {
      throw lines_.error(fmt::format("\"{}=\" is not part of the format", key.substr(0, 40)));
    }
    node_.reset();
  }

  Node node_of(const Names& names) {
    const auto [at, is_new] = nodes_.try_emplace(names, routines_.size());
    if (is_new) routines_.push_back({names});
    return at->second;
  }

  void read_position(std::string_view word, std::uint64_t& position) const {
    if (word == "*") return;
    const bool is_relative = word.starts_with('+') || word.starts_with('-');
    const std::uint64_t number = lines_.number(word.substr(is_relative ? 1 : 0), 0);
    position = !is_relative ? number : word[0] == '+' ? position + number : position - number;
  }

  void read_costs(std::string_view line) {
    if (events_.empty()) throw lines_.error("costs come before the line \"events:\"");
    is_closed_ = false;
    for (const std::string_view kind : positions_)
      read_position(take_word(line), kind == "instr" ? address_ : kind == "line" ? line_ : block_);
    if (!node_) node_ = node_of(current_);
    Row row{*node_, kNoCallee, address_, file_, static_cast<std::uint32_t>(line_)};
    if (std::exchange(in_call_, false)) {
      row.callee = node_of({std::exchange(called_object_, {}).value_or(current_.object),
                            std::exchange(called_file_, {}).value_or(file_), called_name_});
    }
    Routine& routine = routines_[row.function];
    routine.lowest_address = std::min(routine.lowest_address, row.address);
    if (row.file == routine.names.file && routine.first_line - 1 >= row.line && row.line != 0)
      routine.first_line = row.line;
    rows_.push_back(row);

    const std::size_t first = costs_.size();
    costs_.resize(first + events_.size());
    std::string_view word;
    for (std::size_t column = 0; !(word = take_word(line)).empty(); ++column) {
      if (column == slots_.size()) throw lines_.error("it has more costs than there are events");
      const std::uint64_t cost = word == "0" || word == "." ? 0 : lines_.number(word, 0);
      if (row.callee == kNoCallee) sums_[column] += cost;
      if (slots_[column] != kLeftOut) costs_[first + slots_[column]] += cost;
    }
  }

  void check_sums(std::string_view stated) const {
    for (const std::uint64_t sum : sums_) {
      const std::string_view word = take_word(stated);
      if (parse_unsigned(word.empty() ? "0" : word) == sum) continue;
      throw lines_.error(fmt::format("the costs add up to {}, and not to the stated {}", sum,
                                     word.empty() ? "0" : word.substr(0, 40)));
    }
  }

  // Another machine's file, or a rebuilt one, has other code at these addresses.
  [[nodiscard]] bool has_functions_in_place(const ResultBinary& binary,
                                            std::uint32_t object) const {
    std::size_t all = 0;
    std::size_t in_place = 0;
    for (const Routine& routine : routines_) {
      if (routine.names.object != object || routine.lowest_address == UINT64_MAX ||
          plain_function(functions_[routine.names.name]).empty()) {
        continue;
      }
      ++all;
      in_place += binary.starts_function(routine.lowest_address) ? 1 : 0;
    }
    return in_place != 0 && in_place * 10 >= all * 9;
  }

  ResultBinary* binary_of(std::uint32_t object) {
    const auto [at, is_new] = binaries_.try_emplace(object);
    if (!is_new || std::ranges::count(positions_, "instr") == 0) return at->second;
    ResultBinary* binary = results_.binary(std::string(objects_[object]));
    if (binary == nullptr) return nullptr;
    const bool fits = results_.origin().is_own_run || binary->is_used() ||
                      has_functions_in_place(*binary, object);
    return at->second = fits ? binary : nullptr;
  }

  LocationId named_location(const Routine& routine, std::uint32_t file, std::uint32_t line) {
    const bool is_own = file == routine.names.file;
    return results_.location({.image = objects_[routine.names.object],
                              .function = plain_function(functions_[routine.names.name]),
                              .file = files_[file],
                              .line = line,
                              .first_line = is_own ? routine.first_line : line,
                              .inlined = !is_own});
  }

  void add_row(const Row& row, CallerGraph::Costs costs, CallerGraph& graph) {
    const Routine& routine = routines_[row.function];
    const bool is_call = row.callee != kNoCallee;
    if (ResultBinary* binary = binary_of(routine.names.object)) {
      const LocationId place = binary->location(row.address);
      if (!is_call) return graph.add_cost(row.function, place, costs);
      return graph.add_call(row.function, row.callee, place,
                            binary->location(binary->function_start(row.address)), costs);
    }
    const bool is_inlined = row.file != routine.names.file;
    const LocationId place = named_location(routine, row.file, row.line);
    if (!is_call && !is_inlined) return graph.add_cost(row.function, place, costs);
    const LocationId start = named_location(routine, routine.names.file, routine.first_line);
    if (!is_call) return graph.add_cost(row.function, place, costs, start);
    graph.add_call(row.function, row.callee, is_inlined ? start : place, start, costs);
  }

  void finish_part() {
    CallerGraph graph(results_, events_);
    for (std::size_t at = 0; at < rows_.size(); ++at)
      add_row(rows_[at], std::span(costs_).subspan(at * events_.size(), events_.size()), graph);
    std::string_view executable;
    for (const Routine& routine : routines_) {
      if (executable.empty() && !is_library(objects_[routine.names.object]))
        executable = objects_[routine.names.object];
    }
    std::string_view words = command_;
    graph.add_counts(
        results_.task(take_word(words), pid_, thread_ > 1 ? thread_ : pid_, executable),
        known_callers_);
    rows_.clear();
    costs_.clear();
    nodes_.clear();
    routines_.clear();
    node_.reset();
    std::ranges::fill(sums_, 0);
    is_closed_ = true;
  }

  TextLines lines_;
  Results& results_;
  const std::uint32_t known_callers_;

  std::string_view creator_, command_;
  std::optional<std::string_view> summary_;
  bool has_version_ = false;
  std::uint32_t pid_ = 0;
  std::uint32_t thread_ = 1;
  std::vector<std::string_view> positions_ = {"line"};
  std::map<std::string_view, std::string_view> caches_;
  std::vector<EventId> events_;
  std::vector<std::size_t> slots_;  // For each column, its place in `events_`.

  CompressedNames objects_, files_, functions_;
  std::map<std::uint32_t, ResultBinary*> binaries_;
  Names current_;
  std::optional<Node> node_;  // Of `current_`.
  std::uint32_t file_ = 0;    // That of the next lines, which may be inlined.
  std::optional<std::uint32_t> called_object_, called_file_;
  std::uint32_t called_name_ = 0;
  bool in_call_ = false;
  std::uint64_t address_ = 0, line_ = 0, block_ = 0;

  // One dump, or part.
  bool is_closed_ = false;
  std::map<Names, Node> nodes_;
  std::vector<Routine> routines_;
  std::vector<Row> rows_;
  std::vector<std::uint64_t> costs_;  // For each row, and within that for each event.
  std::vector<std::uint64_t> sums_;   // By column.
};

}  // namespace

void read_callgrind(std::string_view text, Results& results, std::uint32_t known_callers) {
  CallgrindReader(text, results, known_callers).read();
}

}  // namespace oprof
