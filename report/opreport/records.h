// JSON and CSV: every view is a list of flat records, with the same fields in both.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "libop/base/json_writer.h"
#include "report/opreport/report.h"

namespace oprof {

// It changes only when a field goes, or changes its meaning.
inline constexpr int kJsonSchemaVersion = 1;

// To six decimals.
double rounded_percent(double percent);

class ReportRecord {
 public:
  using List = std::vector<ReportRecord>;  // In CSV, its JSON fills one cell.
  using Value =
      std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, List>;
  struct Field {
    std::string name;
    Value value;
  };

  ReportRecord& add(std::string name, Value value = {}) {
    fields_.push_back({std::move(name), std::move(value)});
    return *this;
  }
  ReportRecord& number(std::string name, std::uint64_t value) {
    return add(std::move(name), value);
  }
  // Null if there is none.
  template <typename Type>
  ReportRecord& maybe(const std::string& name, const std::optional<Type>& value) {
    return add(name, value ? Value(*value) : Value());
  }
  ReportRecord& percent(std::string name, std::optional<double> value) {
    return add(std::move(name), value ? Value(rounded_percent(*value)) : Value());
  }
  // Null if it is empty.
  ReportRecord& text(std::string name, const std::string& value) {
    return add(std::move(name), value.empty() ? Value() : Value(value));
  }
  // Seconds since the epoch, as since:@ and until:@ take them.
  ReportRecord& time(std::string name, WallTime value);
  // Text, since JSON's numbers hold only 53 bits in most readers.
  ReportRecord& address(std::uint64_t value);
  ReportRecord& source_line(SourceLine line);
  ReportRecord& ending(const Process& process);  // "exit_status" and "signal".
  ReportRecord& group(const Report& report, GroupId group);
  // "event", the column's thread or CPU, "samples", "weight", "unit" and "percent".
  ReportRecord& cell(const Report& report, std::size_t column, Tally tally);
  ReportRecord& cell(const Event& event, Tally tally, Tally whole);
  // PREFIX_samples, PREFIX_weight and PREFIX_percent.
  ReportRecord& share(const std::string& prefix, Tally tally, Tally whole);

  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }

 private:
  ReportRecord& amounts(const Event& event, Tally tally, Tally whole);

  std::vector<Field> fields_;
};

// "id", "parent" and "depth". `path` holds the ids of the records above it.
ReportRecord tree_record(std::uint64_t id, const std::vector<std::uint64_t>& path);

class RecordWriter {
 public:
  using Preamble = std::function<void(JsonWriter&)>;

  // `preamble` adds JSON's fields before "rows".
  RecordWriter(const ReportOptions& options, ReportOutput& out, std::string_view view,
               const Preamble& preamble);
  RecordWriter(const Report& report, ReportOutput& out, std::string_view view);

  // All records must have the same fields. With an example, CSV names them even if none follows.
  void name_fields(const ReportRecord& example);
  void write(const ReportRecord& record);
  // The record with each cell that is not empty.
  void write_cells(const Report& report, const ReportRecord& record, Cells cells);
  // The same for each of the totals, which add "total_samples", "total_weight" and "total_percent".
  void write_cells(const Report& report, const ReportRecord& record, Cells self, Cells totals);
  void finish();

 private:
  const ReportOptions& options_;
  ReportOutput& out_;
  bool named_fields_ = false;
  bool wrote_any_ = false;
};

void write_json_object(JsonWriter& json, const ReportRecord& record);

// What the text's header says: hosts, time, columns, losses, damage and notices.
void describe_profile(const Report& report, JsonWriter& json);
// Hosts, and the time covered.
void describe_coverage(const Profile& profile, JsonWriter& json);
void describe_losses(const std::vector<Loss>& losses, JsonWriter& json);
void describe_damage(const std::vector<Damage>& damage, JsonWriter& json);

}  // namespace oprof
