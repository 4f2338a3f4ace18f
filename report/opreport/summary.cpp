// The image summary: a row per application, with its libraries below it.
#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/opreport/comparison.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

class Summary {
 public:
  explicit Summary(const Report& report)
      : report_(report),
        totals_(report.columns.totals()),
        tops_(totals_.size()),
        parts_(report.tabulate([&](const Count& count) {
          const RowKey key = report.function_key(count);
          return report.groups.active() ? RowKey{key.group} : RowKey{0, key.application, key.image};
        })) {
    for (RowId part = 0; part < parts_.size(); ++part) {
      const RowKey& key = parts_.key(part);
      const RowId top = tops_.row({key.group, key.application, key.application});
      tops_.add(top, parts_.cells(part));
      parts_of_.resize(tops_.size());
      parts_of_[top].push_back(part);
    }
    for (RowId top = 0; top < tops_.size(); ++top) {
      if (!report.passes_threshold(tops_.cells(top)[0], totals_[0])) continue;
      order_.push_back(top);
      sort(parts_, parts_of_[top]);
    }
    sort(tops_, order_);
  }

  void write_text(ReportOutput& out) const {
    report_.write_header(out);
    write_titles("", out);
    for (const RowId top : order_) {
      write_row("", tops_, top, totals_, out);
      const std::vector<RowId>& parts = parts_of_[top];
      if (parts.size() == 1 && parts_.key(parts[0]) == tops_.key(top)) continue;
      write_titles("\t", out);
      const Cells whole = report_.options.global_percent ? Cells(totals_) : tops_.cells(top);
      for (const RowId part : parts) write_row("\t", parts_, part, whole, out);
    }
  }

  void write_records(ReportOutput& out) const {
    RecordWriter writer(report_, out, report_.groups.active() ? "groups" : "images");
    writer.name_fields(record({}).cell(report_, 0, {}));
    for (const RowId top : order_) {
      for (const RowId part : parts_of_[top]) {
        writer.write_cells(report_, record(parts_.key(part)), parts_.cells(part));
      }
    }
    writer.finish();
  }

 private:
  [[nodiscard]] ReportRecord record(const RowKey& key) const {
    ReportRecord names;
    if (report_.groups.active()) return names.group(report_, key.group);
    return names.add("application", report_.profile.images[key.application].path)
        .add("image", report_.profile.images[key.image].path);
  }

  [[nodiscard]] std::string name(const RowKey& key) const {
    return report_.groups.active() ? printable(report_.groups.name(key.group))
                                   : report_.shown_image(key.image);
  }

  void sort(const TallyTable& table, std::vector<RowId>& rows) const {
    report_.options.keep_top(rows, [&](RowId row) { return table.cells(row)[0].weight; });
    const std::vector<SortKey>& keys = report_.options.sort;
    const bool by_name =
        !keys.empty() && (keys[0] == SortKey::kImage || keys[0] == SortKey::kApplication);
    std::vector<std::pair<std::string, RowId>> named;
    named.reserve(rows.size());
    for (const RowId row : rows) named.emplace_back(name(table.key(row)), row);
    std::ranges::sort(named, [&](const auto& a, const auto& b) {
      const auto order = compare_weights(table.cells(b.second), table.cells(a.second));
      return std::is_eq(order) || (by_name && a.first != b.first) ? a < b : std::is_lt(order);
    });
    if (report_.options.reverse_sort) std::ranges::reverse(named);
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = named[i].second;
  }

  [[nodiscard]] std::string column_title(std::size_t column) const {
    if (report_.columns.axis() != ColumnAxis::kEvent) return report_.columns.title(column);
    const Event& event = report_.event(column);
    return printable(fmt::format("{}:{}", event.name, shown_count(event, report_.scale(column))));
  }

  void write_titles(const std::string& indent, ReportOutput& out) const {
    if (!report_.options.header) return;
    std::string titles = indent;
    std::string units = indent;
    std::string rule = indent;
    for (std::size_t column = 0; column < totals_.size(); ++column) {
      const std::size_t width = report_.count_width(column) + 8;
      std::string title = column_title(column);
      if (title.size() > width) title = printable(title.substr(0, width - 3)) + "...";
      titles += fmt::format("{:>{}}|", title, width);
      units += fmt::format("{:>{}}|      %|", report_.scale(column).unit, width - 8);
      rule.append(width + 1, '-');
    }
    out.line(titles);
    out.line(units);
    out.line(rule);
  }

  void write_row(std::string line, const TallyTable& table, RowId row, Cells whole,
                 ReportOutput& out) const {
    const Cells cells = table.cells(row);
    for (std::size_t column = 0; column < cells.size(); ++column) {
      line += fmt::format("{:>{}} {} ", report_.scale(column).value(cells[column]),
                          report_.count_width(column),
                          format_percent(percent_of(cells[column], whole[column])));
    }
    out.line(line + name(table.key(row)));
  }

  const Report& report_;
  std::vector<Tally> totals_;
  TallyTable tops_;
  TallyTable parts_;
  std::vector<std::vector<RowId>> parts_of_;
  std::vector<RowId> order_;
};

void write_summary(const Report& report, ReportOutput& out) {
  const Summary summary(report);
  report.options.writes_records() ? summary.write_records(out) : summary.write_text(out);
}

}  // namespace

const View kImagesView = {.write = write_summary,
                          .compare = write_function_changes,
                          .has_columns = true,
                          .has_exports = true,
                          .takes_groups = true};

}  // namespace oprof
