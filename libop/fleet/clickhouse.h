#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "libop/fleet/http.h"
#include "libop/fleet/native.h"

namespace oprof {

// The condition of a statement. What it compares with travels beside the SQL, as tables of data.
class Where {
 public:
  // Adds a term, which holds no text of a user's or a host's.
  Where& add(const std::string& term);
  [[nodiscard]] Where with(const std::string& term) const { return Where(*this).add(term); }
  // These give a term that says that the columns are one of the rows, which follow each other in
  // `values`. It is good in this condition and its copies.
  std::string among(const std::vector<std::string>& columns,
                    const std::vector<std::uint64_t>& values);
  std::string among_texts(const std::string& column, const std::vector<std::string>& values);
  // Says that each row for which `term` holds is stored so many times.
  void add_copies(std::string term, std::size_t copies);

  [[nodiscard]] const std::string& sql() const { return sql_; }
  // SQL for the column's sum, in which those rows count once.
  [[nodiscard]] std::string sum_of(std::string_view column) const;

 private:
  friend class ClickHouse;
  struct Data {
    std::string name;
    std::string structure;
    std::string rows;  // RowBinary
  };

  std::string add_data(const std::string& columns, std::string structure, std::string rows);

  std::string sql_ = "1";
  std::vector<Data> data_;
  std::vector<std::pair<std::string, std::size_t>> copies_;
};

class MissingTable : public Error {
 public:
  using Error::Error;
};

// A server, and the database in it that holds a fleet. Failures throw Error, or FleetUnavailable.
class ClickHouse {
 public:
  ClickHouse(const FleetAccess& access, Nanoseconds patience);

  [[nodiscard]] const std::string& url() const { return http_.url(); }
  [[nodiscard]] const std::string& database() const { return database_; }
  [[nodiscard]] std::string table(std::string_view name) const;

  // `where` gives the data that the SQL refers to.
  void select(const std::string& sql, const Where& where,
              const std::function<void(AnswerRow&)>& visit);
  void execute(const std::string& sql, const Where& where = {});
  // When it returns, the rows are in their shard.
  void insert(std::string_view name, const BlockWriter& block);

  // For every statement from now on.
  void set(const std::string& setting, const std::string& value);

 private:
  std::string send(const std::string& sql, const Where& where, HttpRequest request);

  HttpClient http_;
  std::string database_;
  HttpRequest::Fields settings_;
};

// Throws unless the name of a database or a cluster is safe in SQL's quotes.
void check_sql_name(std::string_view option, const std::string& name);

}  // namespace oprof
