// ClickHouse's Native format: blocks of whole columns. A server takes a block whole or not at all,
// where it would take the first rows of a row format that was cut off.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

void append_leb128(std::string& bytes, std::uint64_t number);

template <typename Number>
void append_raw(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// Rows to insert, as one block.
class BlockWriter {
 public:
  // Each row must set the same columns, in the same order: to unsigned numbers, or to text.
  template <typename Value>
  BlockWriter& set(const char* name, const Value& value) {
    if constexpr (std::is_unsigned_v<Value>) {
      append_raw(next_column(name, sizeof value), value);
    } else {
      std::string& bytes = next_column(name, 0);
      append_leb128(bytes, std::string_view(value).size());
      bytes += value;
    }
    return *this;
  }
  void end_row() {
    ++rows_;
    next_ = 0;
  }

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::string gzipped() const;

 private:
  struct Column {
    const char* name;
    std::size_t width;  // 0 for text.
    std::string bytes;
  };

  std::string& next_column(const char* name, std::size_t width) {
    if (next_ == columns_.size()) columns_.push_back({name, width, {}});
    return columns_[next_++].bytes;
  }

  std::vector<Column> columns_;
  std::size_t next_ = 0;
  std::size_t rows_ = 0;
};

// One row of an answer. Take its values in the order of the columns, as far as they are needed.
class AnswerRow {
 public:
  // Calls visit for each row of all blocks. Throws if the bytes are anything else.
  static void for_each(std::string_view answer, const std::function<void(AnswerRow&)>& visit);

  std::uint64_t number();
  std::string_view text();

 private:
  struct Column {
    std::size_t width;  // 0 for text.
    ByteReader values;
  };

  Column& next_column(bool is_text);

  std::vector<Column> columns_;
  std::size_t next_ = 0;
};

}  // namespace oprof
