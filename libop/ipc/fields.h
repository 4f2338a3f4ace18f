// Lists of byte strings as one string: the encoding of messages and of the status page.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "libop/base/byte_reader.h"

namespace oprof {

template <typename Value>
void put_value(std::string& out, Value value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void put_number(std::string& out, std::uint64_t number) { put_value(out, number); }

inline void put_text(std::string& out, std::string_view text) {
  put_number(out, text.size());
  out += text;
}

inline std::uint64_t take_number(ByteReader& in) { return in.read<std::uint64_t>(); }
inline std::string take_text(ByteReader& in) {
  return std::string(text_of(in.take(take_number(in))));
}

}  // namespace oprof
