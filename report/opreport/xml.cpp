// OProfile's XML schema, version 3.1.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <optional>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/opreport/symbol_layout.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

std::string xml_attribute(std::string_view name, std::string_view value) {
  std::string text = fmt::format(" {}=\"", name);
  for (const char c : printable(value)) {
    constexpr const char* kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    const std::size_t special = std::string_view("&<>\"").find(c);
    special == std::string_view::npos ? text += c : text += kEntities[special];
  }
  return text + '"';
}

std::string xml_attribute(std::string_view name, std::uint64_t value) {
  return fmt::format(" {}=\"{}\"", name, value);
}

std::string xml_address(std::string_view name, std::uint64_t value) {
  return fmt::format(" {}=\"{:0{}x}\"", name, value, value > 0xffffffff ? 16 : 8);
}

// The schema has no element for losses. A comment must not hold two hyphens in a row.
std::string xml_comment(std::string text) {
  for (std::size_t at = 0; (at = text.find("--", at)) != std::string::npos;) text.insert(++at, " ");
  return "<!-- " + text + " -->";
}

std::string xml_options(const ReportOptions& options) {
  std::string text;
  const auto truth = [&](const char* name, bool set) {
    if (set) text += xml_attribute(name, "true");
  };
  const auto list = [&](const char* name, const std::vector<std::string>& items) {
    if (!items.empty()) text += xml_attribute(name, join(items, ","));
  };
  list("session", parse_specification(options.words).sessions);
  truth("debuginfo", options.debug_info);
  truth("details", options.view == &kDetailsView);
  truth("excludedependent", options.exclude_dependent);
  list("excludesymbols", options.excluded_symbols);
  list("includesymbols", options.included_symbols);
  list("imagepath", options.read.image_paths);
  std::vector<std::string> merged;
  const MergedAxes& merge = options.merge;
  for (const auto& [name, set] : {std::pair{"cpu", merge.cpu},
                                  {"lib", merge.library},
                                  {"tid", merge.tid},
                                  {"tgid", merge.tgid},
                                  {"unitmask", merge.unit_mask}}) {
    if (set) merged.emplace_back(name);
  }
  list("merge", merged);
  return text;
}

class XmlReport {
 public:
  XmlReport(const Report& report, ReportOutput& out)
      : report_(report), out_(out), table_(report.by_function()) {
    if (report.options.view == &kCallGraphView) calls_.emplace(report);
    if (report.options.view == &kDetailsView) instructions_.emplace(report);
    rows_ = calls_ ? shown_rows(report, *calls_) : shown_rows(report, table_);
    shown_.resize(table().size());
    for (const SymbolRow& row : rows_) shown_[row.id] = true;
    // Hidden rows still count towards their image and their thread.
    for (RowId id = calls_ ? 1 : 0; id < table().size(); ++id) {
      if (!shown_[id]) rows_.push_back({&report, id, table().key(id), table().cells(id)});
    }
    std::ranges::stable_sort(rows_, {}, [&](const SymbolRow& row) { return nesting(row.key); });
  }

  void write() {
    write_preamble();
    if (report_.groups.active()) {
      for_each_run<2>(rows_, [&](Rows rows) { write_process(rows); });
    } else {
      for_each_run<2>(rows_, [&](Rows rows) { write_binary(rows); });
    }
    write_symbol_table();
    if (instructions_) {
      write_detail_table();
      write_bytes_table();
    }
    out_.line("</profile>");
  }

 private:
  using Rows = std::span<const SymbolRow>;
  // Process, application, thread, whether it is a module, and image: outermost first.
  using Nesting = std::array<std::uint32_t, 5>;

  struct ListedSymbol {
    FunctionId function = 0;
    std::vector<SymbolRow> details;
  };

  [[nodiscard]] const TallyTable& table() const { return calls_ ? calls_->rows() : table_; }

  [[nodiscard]] Nesting nesting(const RowKey& key) const {
    const std::uint32_t pid = report_.groups.active() ? report_.groups.task(key.group).pid : 0;
    return {pid, key.application, key.group, key.image != key.application, key.image};
  }

  // Visits each run of rows that agree on the first `Depth` levels, unless all are hidden.
  template <std::size_t Depth, typename Visit>
  void for_each_run(Rows rows, Visit visit) const {
    while (!rows.empty()) {
      const Nesting first = nesting(rows[0].key);
      const auto end = std::ranges::find_if(rows, [&](const SymbolRow& row) {
        return !std::equal(first.begin(), first.begin() + Depth, nesting(row.key).begin());
      });
      if (std::any_of(rows.begin(), end, [&](const SymbolRow& row) { return shown_[row.id]; })) {
        visit(Rows(rows.begin(), end));
      }
      rows = Rows(end, rows.end());
    }
  }

  [[nodiscard]] std::string path_attribute(ImageId image) const {
    return xml_attribute("name", report_.profile.images[image].path);
  }

  void write_preamble() {
    const Host host = report_.profile.hosts.empty() ? Host{} : report_.profile.hosts[0];
    const std::vector<EventId> events = counted_events(report_.scales);
    const bool by_cpu = report_.columns.axis() == ColumnAxis::kCpu;
    out_.line("<?xml version=\"1.0\" ?>");
    out_.line(
        "<profile" + xml_attribute("schemaversion", "3.1") +
        xml_attribute("cputype", host.architecture == "x86_64" ? "x86-64" : host.architecture) +
        xml_attribute("processor", host.cpu_model) +
        xml_attribute("mhz", fmt::format("{:g}", host.cpu_mhz)) +
        xml_attribute("title", report_.options.command_line) +
        (by_cpu ? xml_attribute("separatedcpus", host.cpu_count) : "") + ">");
    for (const std::string& line : export_comments(report_.profile)) out_.line(xml_comment(line));
    out_.line("<options" + xml_options(report_.options) + "/>");
    out_.line("<setup>");
    for (std::size_t id = 0; id < events.size(); ++id) {
      const Event& event = report_.profile.events[events[id]];
      const Scale& scale = report_.scales[events[id]];
      out_.line("<eventsetup" + xml_attribute("id", id) + xml_attribute("eventname", event.name) +
                xml_attribute("unitmask", event.unit_mask) +
                xml_attribute("setupcount", shown_count(event, scale)) +
                (scale.by_weight ? xml_attribute("unit", scale.unit) : "") + "/>");
    }
    out_.line("</setup>");
    if (report_.columns.size() == 1) return;
    out_.line("<classes>");
    for (std::size_t index = 0; index < report_.columns.size(); ++index) {
      const ReportColumn& column = report_.columns[index];
      const std::size_t event = std::ranges::find(events, column.event) - events.begin();
      out_.line(fmt::format("<class name=\"c{}\"{}{}/>", index,
                            column.id ? xml_attribute("cpu", *column.id) : "",
                            events.size() > 1 ? xml_attribute("event", event) : ""));
    }
    out_.line("</classes>");
  }

  void write_counts(Cells cells) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      if (cells.size() > 1 && cells[column].empty()) continue;
      out_.line(fmt::format("<count{}>\n{}</count>",
                            cells.size() > 1 ? fmt::format(" class=\"c{}\"", column) : "",
                            report_.scale(column).value(cells[column])));
    }
  }

  void write_sum(Rows rows) {
    std::vector<Tally> sum(report_.columns.size());
    for (const SymbolRow& row : rows) add_cells(sum, row.cells);
    write_counts(sum);
  }

  void write_binary(Rows rows) {
    const ImageId application = rows[0].key.application;
    out_.line("<binary" + path_attribute(application) + ">");
    const auto modules = std::ranges::find_if(
        rows, [&](const SymbolRow& row) { return row.key.image != application; });
    write_sum(Rows(rows.begin(), modules));
    for (const SymbolRow& row : Rows(rows.begin(), modules)) write_symbol(row);
    write_modules(Rows(modules, rows.end()));
    out_.line("</binary>");
  }

  void write_process(Rows rows) {
    out_.line("<process" + xml_attribute("pid", report_.groups.task(rows[0].key.group).pid) +
              path_attribute(rows[0].key.application) + ">");
    write_sum(rows);
    for_each_run<3>(rows, [&](Rows thread) {
      const std::string tid = std::to_string(report_.groups.task(thread[0].key.group).tid);
      out_.line("<thread" + xml_attribute("tid", report_.options.merge.tid ? "all" : tid) + ">");
      write_sum(thread);
      write_modules(thread);
      out_.line("</thread>");
    });
    out_.line("</process>");
  }

  void write_modules(Rows rows) {
    for_each_run<5>(rows, [&](Rows module) {
      out_.line("<module" + path_attribute(module[0].key.image) + ">");
      write_sum(module);
      for (const SymbolRow& row : module) write_symbol(row);
      out_.line("</module>");
    });
  }

  std::size_t symbol_id(FunctionId function) {
    const auto [at, fresh] = ids_.try_emplace(function, symbols_.size());
    if (fresh) symbols_.push_back({function});
    return at->second;
  }

  void write_symbol(const SymbolRow& row) {
    if (!shown_[row.id]) return;
    const std::size_t id = symbol_id(row.key.function);
    std::string tag = "<symbol" + xml_attribute("idref", id);
    if (instructions_) {
      std::vector<SymbolRow>& details = symbols_[id].details;
      tag += xml_attribute("detaillo", details.size());
      for (const SymbolRow& detail : instructions_->within(row)) details.push_back(detail);
      tag += xml_attribute("detailhi", details.size() - 1);
    }
    out_.line(tag + ">");
    if (calls_) {
      out_.line("<callers>");
      for (const CallTable::Arc& arc : calls_->callers(row.id)) write_arc(row, arc.row, arc.cells);
      out_.line("</callers>\n<callees>");
      for (const CallTable::Arc& arc : calls_->callees(row.id)) write_arc(row, arc.row, arc.cells);
      write_arc(row, row.id, row.cells, xml_attribute("self", "true"));
      out_.line("</callees>");
    }
    write_counts(row.cells);
    out_.line("</symbol>");
  }

  void write_arc(const SymbolRow& from, RowId to, Cells cells, const std::string& attributes = {}) {
    const RowKey& key = table().key(to);
    const bool elsewhere = key.image != from.key.image;
    if (elsewhere) out_.line("<module" + path_attribute(key.image) + ">");
    out_.line("<symbol" + xml_attribute("idref", symbol_id(key.function)) + attributes + ">");
    write_counts(cells);
    out_.line(elsewhere ? "</symbol>\n</module>" : "</symbol>");
  }

  [[nodiscard]] SourceLine symbol_line(const ListedSymbol& symbol) const {
    return report_.options.debug_info ? report_.function_line(symbol.function) : SourceLine{};
  }

  void write_symbol_table() {
    out_.line("<symboltable>");
    for (std::size_t id = 0; id < symbols_.size(); ++id) {
      const FunctionId function = symbols_[id].function;
      std::string tag = "<symboldata" + xml_attribute("id", id) +
                        xml_attribute("name", report_.functions.name(function));
      if (const SourceLine line = symbol_line(symbols_[id]); line.known()) {
        tag += xml_attribute("file", line.file) + xml_attribute("line", line.line);
      }
      if (report_.functions[function].symbol != kNoSymbol) {
        tag += xml_address("startingaddr", report_.functions.symbol(function).start);
      }
      out_.line(tag + "/>");
    }
    out_.line("</symboltable>");
  }

  void write_detail_table() {
    out_.line("<detailtable>");
    for (std::size_t id = 0; id < symbols_.size(); ++id) {
      const std::string_view file = symbol_line(symbols_[id]).file;
      out_.line("<symboldetails" + xml_attribute("id", id) + ">");
      std::size_t detail_id = 0;
      for (const SymbolRow& detail : symbols_[id].details) {
        const SourceLine line = detail.line;
        out_.line("<detaildata" + xml_attribute("id", detail_id++) +
                  xml_address("vmaoffset", detail.address) +
                  (line.known() && line.file != file ? xml_attribute("file", line.file) : "") +
                  (line.known() ? xml_attribute("line", line.line) : "") + ">");
        write_counts(detail.cells);
        out_.line("</detaildata>");
      }
      out_.line("</symboldetails>");
    }
    out_.line("</detailtable>");
  }

  void write_bytes_table() {
    out_.line("<bytestable>");
    for (std::size_t id = 0; id < symbols_.size(); ++id) {
      const Symbol& symbol = report_.functions.symbol(symbols_[id].function);
      if (symbol.size == 0) continue;
      Binary& binary = report_.sources.binary(symbol.image);
      std::string hex = to_hex(binary.code(symbol.start, symbol.size));
      if (hex.size() < 2 * symbol.size) continue;  // A kept copy may hold none of it, or a part.
      out_.restrict_to(readers_of(binary.file()->name()));
      for (char& digit : hex) digit = static_cast<char>(std::toupper(digit));
      out_.line(fmt::format("<bytes id=\"{}\">{}</bytes>", id, hex));
    }
    out_.line("</bytestable>");
  }

  const Report& report_;
  ReportOutput& out_;
  TallyTable table_;
  std::optional<CallTable> calls_;
  std::optional<InstructionTable> instructions_;
  std::vector<SymbolRow> rows_;
  std::vector<bool> shown_;  // By RowId.
  std::map<FunctionId, std::size_t> ids_;
  std::vector<ListedSymbol> symbols_;
};

}  // namespace

void write_xml(const Report& report, ReportOutput& out) { XmlReport(report, out).write(); }

}  // namespace oprof
