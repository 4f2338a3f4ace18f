// Packs plain structs into a chunk, with a column for each field. `fields_of` gives a row's fields
// as a tuple of references.
#pragma once

#include <bit>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "libop/store/chunk.h"

namespace oprof {

template <typename Field>
void put_field(ColumnWriter& column, const Field& field) {
  if constexpr (std::is_same_v<Field, std::string>) {
    column.text(field);
  } else if constexpr (std::is_same_v<Field, double>) {
    column.number(std::bit_cast<std::uint64_t>(field));
  } else {
    column.number(static_cast<std::uint64_t>(field));
  }
}

// A column that was added since the chunk was written leaves the field at its default.
template <typename Field>
void get_field(ColumnReader& column, Field& field) {
  if (column.at_end()) return;
  if constexpr (std::is_same_v<Field, std::string>) {
    field = column.text();
  } else if constexpr (std::is_same_v<Field, double>) {
    field = std::bit_cast<double>(column.number());
  } else {
    field = static_cast<Field>(column.number());
  }
}

template <typename Row, typename FieldsOf>
inline constexpr std::size_t kFieldCount = std::tuple_size_v<std::invoke_result_t<FieldsOf, Row&>>;

template <typename Row, typename FieldsOf>
std::string pack_rows(std::span<const Row> rows, FieldsOf fields_of) {
  std::vector<ColumnWriter> out(kFieldCount<const Row, FieldsOf>);
  for (const Row& row : rows) {
    std::size_t column = 0;
    std::apply([&](const auto&... field) { (put_field(out[column++], field), ...); },
               fields_of(row));
  }
  return pack_chunk(out);
}

template <typename Row, typename FieldsOf>
std::vector<Row> unpack_rows(PackedChunk packed, FieldsOf fields_of) {
  UnpackedChunk in(packed, kFieldCount<Row, FieldsOf>);
  std::vector<Row> rows;
  while (!in[0].at_end()) {
    std::size_t column = 0;
    std::apply([&](auto&... field) { (get_field(in[column++], field), ...); },
               fields_of(rows.emplace_back()));
  }
  return rows;
}

template <typename Row, typename FieldsOf>
std::string pack_row(const Row& row, FieldsOf fields_of) {
  return pack_rows(std::span(&row, 1), fields_of);
}

template <typename Row, typename FieldsOf>
Row unpack_row(PackedChunk packed, FieldsOf fields_of) {
  std::vector<Row> rows = unpack_rows<Row>(packed, fields_of);
  if (rows.size() != 1) throw BadChunk("a chunk lacks its row");
  return std::move(rows.front());
}

// A table whose rows may change is stored as the rows that differ, each after its position.
template <typename FieldsOf>
auto with_position(FieldsOf fields_of) {
  return [=](auto& change) {
    return std::tuple_cat(std::tie(change.first), fields_of(change.second));
  };
}

template <typename Row, typename FieldsOf>
std::string pack_changes(const std::vector<Row>& rows, const std::vector<Row>& stored,
                         FieldsOf fields_of) {
  using Change = std::pair<std::size_t, Row>;
  std::vector<Change> changes;
  for (std::size_t id = 0; id < rows.size(); ++id) {
    if (id >= stored.size() || rows[id] != stored[id]) changes.emplace_back(id, rows[id]);
  }
  return pack_rows<Change>(changes, with_position(fields_of));
}

template <typename Row, typename FieldsOf>
void unpack_changes(PackedChunk packed, std::vector<Row>& rows, FieldsOf fields_of) {
  for (auto& [id, row] :
       unpack_rows<std::pair<std::size_t, Row>>(packed, with_position(fields_of))) {
    if (id == rows.size()) rows.emplace_back();
    rows[checked_id(id, rows.size())] = std::move(row);
  }
}

}  // namespace oprof
