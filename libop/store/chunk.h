// A chunk is a few columns of variable-length integers in one zstd frame, with a checksum.
// Like values lie together and each column has its own entropy table, which halves the size
// that rows would take.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/base/time.h"

namespace oprof {

// Bytes that no writer of ours made. The segment's reader adds the file's name.
class BadChunk : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// It is sound, but a later version put something in it that this one does not know.
class NewerChunk : public BadChunk {
 public:
  using BadChunk::BadChunk;
};

class ColumnWriter {
 public:
  void number(std::uint64_t value) {
    constexpr std::size_t kLongestNumber = 10;
    char* const start = room_for(kLongestNumber);
    char* at = start;
    for (; value >= 0x80; value >>= 7) *at++ = static_cast<char>(value | 0x80);
    *at++ = static_cast<char>(value);
    size_ += at - start;
  }
  // Small in either direction. Wraps around, so any two values have a difference.
  void difference(std::uint64_t value, std::uint64_t base) {
    const std::uint64_t step = value - base;
    number((step << 1) ^ (0 - (step >> 63)));
  }
  // The difference from the value last given here.
  void delta(std::uint64_t value) {
    difference(value, previous_);
    previous_ = value;
  }
  void text(std::string_view value) {
    number(value.size());
    size_ += value.copy(room_for(value.size()), value.size());
  }
  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  char* room_for(std::size_t bytes) {
    if (bytes_.size() - size_ < bytes) bytes_.resize(2 * size_ + bytes + 256);
    return bytes_.data() + size_;
  }

  std::string bytes_;
  std::size_t size_ = 0;
  std::uint64_t previous_ = 0;
};

class ColumnReader {
 public:
  explicit ColumnReader(Bytes bytes) : reader_(bytes) {}

  [[nodiscard]] bool at_end() const { return reader_.at_end(); }
  [[nodiscard]] std::size_t bytes_left() const { return reader_.remaining(); }
  std::uint64_t number() { return checked(reader_.uleb128()); }
  std::uint64_t difference(std::uint64_t base) {
    const std::uint64_t coded = number();
    return base + ((coded >> 1) ^ (0 - (coded & 1)));
  }
  std::uint64_t delta() { return previous_ = difference(previous_); }
  std::string_view text() { return text_of(checked(reader_.take(number()))); }

 private:
  template <typename T>
  T checked(T value) const {
    if (!reader_.ok()) throw BadChunk("a column ends too soon");
    return value;
  }

  ByteReader reader_;
  std::uint64_t previous_ = 0;
};

inline std::uint32_t checked_id(std::uint64_t id, std::size_t rows) {
  if (id >= rows) throw BadChunk("it refers to a row that does not exist");
  return static_cast<std::uint32_t>(id);
}

// Keeps every later sum of two times from overflowing.
inline Nanoseconds checked_time(std::uint64_t count, Nanoseconds unit) {
  if (count > (std::uint64_t{1} << 62) / unit) throw BadChunk("a time is out of range");
  return static_cast<Nanoseconds>(count) * unit;
}

// Empty if every column is. It states how many columns it has, and leaves out empty ones at the
// end, so a column can be added with no new format.
std::string pack_chunk(const std::vector<ColumnWriter>& columns);

struct PackedChunk {
  PackedChunk(Bytes packed = {}, std::size_t columns = 0)
      : bytes(packed), implied_columns(columns) {}

  Bytes bytes;
  std::size_t implied_columns;  // Only for a chunk of format 1, which does not state them.
};

class UnpackedChunk {
 public:
  // Columns that the chunk lacks are empty.
  UnpackedChunk(PackedChunk packed, std::size_t column_count);
  UnpackedChunk(const UnpackedChunk&) = delete;  // The columns point into bytes_.
  UnpackedChunk& operator=(const UnpackedChunk&) = delete;

  ColumnReader& operator[](std::size_t column) { return columns_[column]; }

 private:
  std::string bytes_;
  std::vector<ColumnReader> columns_;
};

}  // namespace oprof
