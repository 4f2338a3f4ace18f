#include "libop/fleet/native.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

Error bad_answer() {
  return Error("the server's answer is not what was asked for",
               "give the address of ClickHouse's HTTP interface, usually on port 8123 or 8443");
}

std::string_view take_text(ByteReader& reader) { return text_of(reader.take(reader.uleb128())); }

std::size_t width_of_type(std::string_view type) {
  if (type == "String") return 0;
  if (type.starts_with('U')) type.remove_prefix(1);
  const auto bits = type.starts_with("Int") ? parse_unsigned(type.substr(3), 10) : std::nullopt;
  if (!bits || *bits < 8 || *bits > 64) throw bad_answer();
  return *bits / 8;
}

}  // namespace

void append_leb128(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

std::string BlockWriter::gzipped() const {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  std::string packed;
  const auto feed = [&](std::string_view bytes, int flush = Z_NO_FLUSH) {
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = bytes.size();
    do {
      std::array<char, 16384> out;
      stream.next_out = reinterpret_cast<Bytef*>(out.data());
      stream.avail_out = out.size();
      deflate(&stream, flush);
      packed.append(out.data(), out.size() - stream.avail_out);
    } while (stream.avail_out == 0);
  };
  std::string head;
  append_leb128(head, columns_.size());
  append_leb128(head, rows_);
  for (const Column& column : columns_) {
    const std::string type =
        column.width == 0 ? "String" : "UInt" + std::to_string(8 * column.width);
    for (const std::string_view text : {std::string_view(column.name), std::string_view(type)}) {
      append_leb128(head, text.size());
      head += text;
    }
    feed(head);
    head.clear();
    feed(column.bytes);
  }
  feed({}, Z_FINISH);
  return packed;
}

void AnswerRow::for_each(std::string_view answer, const std::function<void(AnswerRow&)>& visit) {
  for (ByteReader reader(bytes_of(answer)); !reader.at_end();) {
    AnswerRow row;
    const std::uint64_t columns = reader.uleb128();
    const std::uint64_t rows = reader.uleb128();
    if (rows > reader.remaining()) throw bad_answer();
    while (row.columns_.size() < columns) {
      take_text(reader);
      const std::size_t width = width_of_type(take_text(reader));
      row.columns_.push_back({width, reader});
      reader.skip(width * rows);
      for (std::uint64_t at = 0; width == 0 && at < rows; ++at) take_text(reader);
    }
    if (!reader.ok()) throw bad_answer();
    for (std::uint64_t at = 0; at < rows; ++at) {
      row.next_ = 0;
      visit(row);
      // Else what it did not take would be the next row's.
      while (row.next_ < columns) {
        if (row.columns_[row.next_].width == 0) {
          row.text();
        } else {
          row.number();
        }
      }
    }
  }
}

AnswerRow::Column& AnswerRow::next_column(bool is_text) {
  if (next_ == columns_.size() || (columns_[next_].width == 0) != is_text) throw bad_answer();
  return columns_[next_++];
}

std::uint64_t AnswerRow::number() {
  Column& column = next_column(false);
  if (column.width == sizeof(std::uint64_t)) return column.values.read<std::uint64_t>();
  std::uint64_t value = 0;
  std::ranges::copy(column.values.take(column.width), reinterpret_cast<std::byte*>(&value));
  return value;
}

std::string_view AnswerRow::text() { return take_text(next_column(true).values); }

}  // namespace oprof
