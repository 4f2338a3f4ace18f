#include "libop/fleet/clickhouse.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "libop/base/text.h"

namespace oprof {
namespace {

[[noreturn]] void explain_refusal(const std::string& url, const HttpAnswer& answer) {
  constexpr std::size_t kLongestCause = 400;
  const std::string_view text = trim(answer.body);
  const std::size_t end = std::min({text.find('\n'), text.find(", e.what()"), kLongestCause});
  const std::string cause =
      fmt::format("{} answers {}: {}", url, answer.status, printable(text.substr(0, end)));
  const auto has_code = [&](std::initializer_list<int> codes) {
    return std::ranges::any_of(codes, [&](int code) {
      return glob_matches(fmt::format("Code: {}[,.]*", code), std::string(text.substr(0, 16)));
    });
  };
  // The numbers are those of ClickHouse's system.errors.
  if (has_code({60, 81})) throw MissingTable(cause, "check --database, and run opship");
  if (answer.status == 401 || answer.status == 403 || has_code({164, 192, 193, 194, 195, 497, 516}))
    throw Error(cause, "give --credentials=FILE, for a user who may do this");
  if (answer.status >= 500 || answer.status == 408 || answer.status == 429)
    throw FleetUnavailable(cause);
  throw Error(cause, text.starts_with("Code: ")
                         ? ""
                         : "give the address of ClickHouse's HTTP interface, usually on port 8123 "
                           "or 8443");
}

}  // namespace

Where& Where::add(const std::string& term) {
  sql_ += fmt::format(" AND ({})", term);
  return *this;
}

std::string Where::add_data(const std::string& columns, std::string structure, std::string rows) {
  if (rows.empty()) return "0";
  data_.push_back({fmt::format("_data{}", data_.size()), std::move(structure), std::move(rows)});
  return fmt::format("({}) IN {}", columns, data_.back().name);
}

std::string Where::among(const std::vector<std::string>& columns,
                         const std::vector<std::uint64_t>& values) {
  std::vector<std::string> structure(columns.size());
  for (std::size_t at = 0; at < columns.size(); ++at) structure[at] = fmt::format("c{} UInt64", at);
  return add_data(join(columns, ", "), join(structure, ", "),
                  std::string(text_of(std::as_bytes(std::span(values)))));
}

std::string Where::among_texts(const std::string& column, const std::vector<std::string>& values) {
  std::string rows;
  for (const std::string& value : values) {
    append_leb128(rows, value.size());
    rows += value;
  }
  return add_data(column, "c0 String", std::move(rows));
}

void Where::add_copies(std::string term, std::size_t copies) {
  copies_.emplace_back(std::move(term), copies);
}

std::string Where::sum_of(std::string_view column) const {
  std::string sum = fmt::format("sum({})", column);
  for (const auto& [term, copies] : copies_)
    sum += fmt::format(" - intDiv(sumIf({}, {}), {}) * {}", column, term, copies, copies - 1);
  return sum;
}

ClickHouse::ClickHouse(const FleetAccess& access, Nanoseconds patience)
    : http_(access, patience), database_(access.database) {
  check_sql_name("--database", database_);
}

std::string ClickHouse::table(std::string_view name) const {
  return fmt::format("`{}`.{}", database_, name);
}

void ClickHouse::set(const std::string& setting, const std::string& value) {
  settings_.emplace_back(setting, value);
}

std::string ClickHouse::send(const std::string& sql, const Where& where, HttpRequest request) {
  request.parameters.insert(request.parameters.end(), settings_.begin(), settings_.end());
  // Else a failure halfway through would come after the status 200.
  request.parameters.emplace_back("wait_end_of_query", "1");
  request.parameters.emplace_back("query", sql);
  for (const Where::Data& data : where.data_) {
    request.parameters.emplace_back(data.name + "_structure", data.structure);
    request.parameters.emplace_back(data.name + "_format", "RowBinary");
    request.files.emplace_back(data.name, data.rows);
  }
  HttpAnswer answer = http_.post(request);
  if (answer.status != 200) explain_refusal(url(), answer);
  return std::move(answer.body);
}

void ClickHouse::select(const std::string& sql, const Where& where,
                        const std::function<void(AnswerRow&)>& visit) {
  AnswerRow::for_each(send(sql + " FORMAT Native", where, {}), visit);
}

void ClickHouse::execute(const std::string& sql, const Where& where) {
  send(sql, where, {.parameters = {{"insert_distributed_sync", "1"}}, .may_repeat = false});
}

void ClickHouse::insert(std::string_view name, const BlockWriter& block) {
  if (block.rows() == 0) return;
  const std::string answer =
      send(fmt::format("INSERT INTO {} FORMAT Native", table(name)), {},
           {.parameters = {{"insert_distributed_sync", "1"}}, .gzipped = block.gzipped()});
  if (!answer.empty()) explain_refusal(url(), {200, answer});
}

void check_sql_name(std::string_view option, const std::string& name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  if (name.empty() || !std::ranges::all_of(name, is_plain)) {
    throw Error(fmt::format("{} does not take \"{}\"", option, name),
                "use letters, digits, _ and -");
  }
}

}  // namespace oprof
