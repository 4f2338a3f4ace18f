#include "report/opreport/symbol_layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "report/analysis/transform.h"

namespace oprof {
namespace {

constexpr std::size_t kAddressWidth = 9;
constexpr std::size_t kPercentWidth = 9;
constexpr std::size_t kRunningPercentWidth = 11;
constexpr std::size_t kRunningExtraWidth = 5;  // For "cum. " before the count's title.
constexpr std::size_t kLineWidth = 28;
constexpr std::size_t kNameWidth = 25;
constexpr std::size_t kWidestName = 48;
constexpr std::size_t kUsualRowLength = 160;

bool shows_addresses(const ReportOptions& options) {
  return options.show_address || options.view == &kDetailsView;
}

bool shows_lines(const ReportOptions& options) {
  return options.debug_info || options.view == &kLinesView;
}

std::strong_ordering compare_by(SortKey key, const SymbolRow& a, const SymbolRow& b) {
  const auto by_file = [&](ImageId left, ImageId right) {
    if (left == right && a.report == b.report) return std::strong_ordering::equal;
    return a.report->shown_image(left) <=> b.report->shown_image(right);
  };
  switch (key) {
    case SortKey::kSample:
      return compare_weights(b.cells, a.cells);
    case SortKey::kTotal:
      return compare_weights(b.totals, a.totals);
    case SortKey::kImage:
      return by_file(a.key.image, b.key.image);
    case SortKey::kApplication:
      return by_file(a.key.application, b.key.application);
    case SortKey::kSymbol:
      return a.name() <=> b.name();
    case SortKey::kDebug:
      return a.line <=> b.line;
    case SortKey::kAddress:
      return a.address <=> b.address;
  }
  return std::strong_ordering::equal;
}

// OProfile's lists name a file that has no symbols by its path.
std::string listed_name(const SymbolRow& row) {
  const Functions& functions = row.report->functions;
  const Image& image = functions.image(row.key.function);
  const bool has_no_symbols = functions[row.key.function].symbol == kNoSymbol &&
                              image.kind == ImageKind::kFile && image.names == NameSource::kNone;
  return printable(has_no_symbols ? image.path : row.name());
}

}  // namespace

SymbolRow SymbolRow::of(const Report& report, const RowKey& key, RowId id, Cells cells) {
  SymbolRow row{&report, id, key, cells, report.functions.symbol(key.function).start};
  const std::vector<SortKey>& sort = report.options.sort;
  if (report.options.view != &kLinesView &&
      (report.options.debug_info || std::ranges::count(sort, SortKey::kDebug) != 0)) {
    row.line = report.function_line(key.function);
  }
  return row;
}

ReportRecord SymbolRow::record(bool with_label) const {
  ReportRecord record;
  record.group(*report, key.group)
      .add("application", report->profile.images[key.application].path)
      .add("image", report->profile.images[key.image].path)
      .add("symbol", name());
  if (shows_addresses(report->options)) record.address(address);
  if (shows_lines(report->options)) record.source_line(line);
  if (with_label) record.add("label", label_text(report->profile, key.label));
  return record;
}

bool is_listed(const Report& report, FunctionId function) {
  const ReportOptions& options = report.options;
  if (function == kTruncatedFunction) return false;
  return !options.names_choose_rows() ||
         report.functions.passes(function, options.included_symbols, options.excluded_symbols);
}

std::vector<SymbolRow> shown_rows(const Report& report, const CallTable& calls) {
  std::vector<SymbolRow> rows;
  for (RowId id = 0; id < calls.rows().size(); ++id) {
    std::vector<Tally> totals = calls.totals(id);
    if (!is_listed(report, calls.rows().key(id).function) ||
        !report.passes_threshold(totals[0], report.columns[0].total))
      continue;
    rows.push_back(SymbolRow::of(report, calls.rows(), id));
    rows.back().totals = std::move(totals);
  }
  sort_rows(report.options, rows);
  return rows;
}

std::vector<SymbolRow> shown_rows(const Report& report, const TallyTable& table) {
  std::vector<SymbolRow> rows;
  for (RowId id = 0; id < table.size(); ++id) {
    // A wait has a row of its own, which the first event never fills.
    const Cells cells = table.cells(id);
    const bool own_event =
        table.key(id).label != kNoLabel && report.columns.axis() == ColumnAxis::kEvent;
    std::size_t column = 0;
    while (own_event && column + 1 < cells.size() && cells[column].empty()) ++column;
    if (is_listed(report, table.key(id).function) &&
        report.passes_threshold(cells[column], report.columns[column].total)) {
      rows.push_back(SymbolRow::of(report, table, id));
    }
  }
  sort_rows(report.options, rows);
  return rows;
}

void sort_rows(const ReportOptions& options, std::vector<SymbolRow>& rows) {
  const auto sort_by = [&](std::vector<SortKey> keys) {
    keys.insert(keys.end(), {SortKey::kSample, SortKey::kImage, SortKey::kApplication,
                             SortKey::kSymbol, SortKey::kDebug, SortKey::kAddress});
    std::ranges::sort(rows, [&](const SymbolRow& a, const SymbolRow& b) {
      for (const SortKey key : keys) {
        if (const auto order = compare_by(key, a, b); std::is_neq(order)) return std::is_lt(order);
      }
      return a.key < b.key;
    });
  };
  if (rows.size() > options.most_rows()) {
    sort_by({options.sorts_by_total() ? SortKey::kTotal : SortKey::kSample});
    rows.resize(options.most_rows());
  }
  sort_by(options.sort);
  if (options.reverse_sort) std::ranges::reverse(rows);
}

bool has_labels(std::span<const SymbolRow> rows) {
  return std::ranges::any_of(rows, [](const SymbolRow& row) { return row.key.label != kNoLabel; });
}

SymbolLayout::SymbolLayout(const Report& report, std::span<const SymbolRow> rows)
    : report_(report), lines_(shows_lines(report.options)) {
  const auto widen = [](std::size_t& width, const std::string& text) {
    width = std::clamp(text.size() + 2, std::max(width, kNameWidth), kWidestName);
  };
  const auto application = [](const SymbolRow& row) -> const std::string& {
    return row.report->profile.images[row.key.application].path;
  };
  bool long_addresses = false;
  for (const SymbolRow& row : rows) {
    long_addresses |= row.address > 0xffffffff;
    images_ |= row.key.image != row.key.application;
    applications_ |= application(row) != application(rows[0]);
    if (report.groups.active()) widen(group_width_, report.groups.name(row.key.group));
    if (row.key.label == kNoLabel) continue;
    widen(label_width_, label_text(row.report->profile, row.key.label));
    waits_ |= find_label(row.report->profile.labels[row.key.label], kUnsureKey) == nullptr;
  }
  if (shows_addresses(report.options)) address_digits_ = long_addresses ? 16 : 8;
}

std::string SymbolLayout::title(const std::string& counts) const {
  std::string line;
  if (address_digits_ != 0) add_field(line, "vma", kAddressWidth);
  line += counts;
  if (lines_) add_field(line, "linenr info", kLineWidth);
  if (group_width_ != 0) add_field(line, report_.groups.title(), group_width_);
  if (label_width_ != 0) add_field(line, waits_ ? "waiting for" : "label", label_width_);
  if (images_) add_field(line, "image name", kNameWidth);
  if (applications_) add_field(line, "app name", kNameWidth);
  return line + "symbol name";
}

std::string SymbolLayout::count_title(std::size_t column) const {
  // gprof2dot knows a call graph only by this title, whatever is counted.
  const std::string title(report_.options.view == &kCallGraphView ? "samples"
                                                                  : report_.scale(column).unit);
  const std::size_t width = report_.count_width(column);
  std::string line;
  add_field(line, title, width);
  if (report_.options.accumulated) add_field(line, "cum. " + title, width + kRunningExtraWidth);
  add_field(line, "%", kPercentWidth);
  if (report_.options.accumulated) add_field(line, "cum. %", kRunningPercentWidth);
  return line;
}

std::string SymbolLayout::count_titles() const {
  std::string line;
  for (std::size_t column = 0; column < report_.columns.size(); ++column) {
    line += count_title(column);
  }
  return line;
}

std::string SymbolLayout::row(const SymbolRow& row, Cells whole,
                              std::vector<Tally>& running) const {
  std::string line = address(row.address);
  line.reserve(kUsualRowLength);
  add_counts(line, row.cells, whole, running);
  line += source_line(row.line);
  line += names(row);
  return line;
}

std::string SymbolLayout::address(std::uint64_t value) const {
  return address_digits_ == 0 ? std::string() : fmt::format("{:0{}x} ", value, address_digits_);
}

void SymbolLayout::add_counts(std::string& line, Cells cells, Cells whole,
                              std::vector<Tally>& running) const {
  running.resize(cells.size());
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const Scale& scale = report_.scale(column);
    running[column] += cells[column];
    add_count(line, column, scale.value(cells[column]), scale.value(running[column]),
              format_percent(percent_of(cells[column], whole[column])),
              percent_of(running[column], whole[column]));
  }
}

void SymbolLayout::add_count(std::string& line, std::size_t column, std::uint64_t value,
                             std::uint64_t sum, std::string_view percent,
                             double sum_percent) const {
  const bool accumulated = report_.options.accumulated;
  const std::size_t width = report_.count_width(column);
  add_field(line, std::to_string(value), width);
  if (accumulated) add_field(line, std::to_string(sum), width + kRunningExtraWidth);
  add_field(line, percent, kPercentWidth);
  if (accumulated) add_field(line, format_percent(sum_percent), kRunningPercentWidth);
}

std::string SymbolLayout::source_line(SourceLine line) const {
  std::string field;
  if (lines_) add_field(field, report_.shown_line(line), kLineWidth);
  return field;
}

std::string SymbolLayout::names(const SymbolRow& row) const {
  const Report& report = *row.report;
  std::string line;
  line.reserve(kUsualRowLength);
  if (group_width_ != 0)
    add_field(line, printable(report.groups.name(row.key.group)), group_width_);
  if (label_width_ != 0) {
    const std::string label = printable(label_text(report.profile, row.key.label));
    add_field(line, label.empty() ? "-" : label, label_width_);
  }
  if (images_) add_field(line, report.shown_image(row.key.image), kNameWidth);
  if (applications_) add_field(line, report.shown_image(row.key.application), kNameWidth);
  line += listed_name(row);
  return line;
}

InstructionTable::InstructionTable(const Report& report)
    : report_(report), table_(report.by_instruction()) {
  for (RowId id = 0; id < table_.size(); ++id) {
    RowKey function = table_.key(id);
    function.place = 0;
    by_function_[function].push_back(id);
  }
}

std::vector<SymbolRow> InstructionTable::within(const SymbolRow& function) const {
  std::vector<SymbolRow> rows;
  for (const RowId id : by_function_.at(function.key)) {
    const Location& location = report_.profile.locations[table_.key(id).place];
    rows.push_back({&report_, id, function.key, table_.cells(id), location.address});
    if (report_.options.debug_info) {
      rows.back().line = report_.sources.line_at(table_.key(id).place);
    }
  }
  std::ranges::sort(rows, {}, &SymbolRow::address);
  return rows;
}

}  // namespace oprof
