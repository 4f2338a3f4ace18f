// A thin layer over SQLite that owns its handles and turns its codes into errors.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "libop/base/byte_reader.h"
#include "libop/base/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace oprof {

// A segment is damaged, forbidden or too new. Reports go on with the others.
class UnreadableSegment : public Error {
 public:
  explicit UnreadableSegment(const Error& error) : Error(error) {}
};

UnreadableSegment damaged_segment(const std::string& path, std::string_view detail);
UnreadableSegment newer_segment(const std::string& path, std::string_view detail);

class Database;

class Statement {
 public:
  Statement(const Database& database, const std::string& sql);

  // Starts the statement anew with these parameters, which are copied.
  template <typename... Values>
  Statement& with(const Values&... values) {
    restart();
    int position = 0;
    (bind(++position, values), ...);
    return *this;
  }
  // Whether there is another row.
  bool step();

  // Reads the row's columns, from the first, into the fields. Those that it has no column for are
  // left alone.
  template <typename... Fields>
  void read(Fields&... fields) const {
    int column = 0;
    ((column < column_count() ? get(column++, fields) : void()), ...);
  }

 private:
  template <typename T>
  static constexpr bool kIsInteger = std::is_integral_v<T> || std::is_enum_v<T>;

  void restart();
  void bind_integer(int position, std::int64_t value);
  void bind(int position, const std::string& text);
  void bind(int position, Bytes blob);
  template <typename T>
  std::enable_if_t<kIsInteger<T>> bind(int position, T value) {
    bind_integer(position, static_cast<std::int64_t>(value));
  }

  [[nodiscard]] int column_count() const;
  [[nodiscard]] std::int64_t integer(int column) const;
  void get(int column, double& value) const;
  void get(int column, std::string& text) const;
  template <typename T>
  std::enable_if_t<kIsInteger<T>> get(int column, T& value) const {
    value = static_cast<T>(integer(column));
  }

  const Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

class Database {
 public:
  enum class Access { kRead, kWrite };
  // The file must exist.
  Database(std::string path, Access access);

  void execute(const std::string& sql) const;
  [[nodiscard]] std::int64_t integer(const std::string& sql) const;
  // Ends the open transaction, if a failure has left one.
  void roll_back() const noexcept;
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  friend class Statement;
  void check(int code) const;

  std::string path_;
  Access access_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace oprof
