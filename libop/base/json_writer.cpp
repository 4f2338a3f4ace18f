#include "libop/base/json_writer.h"

#include <fmt/format.h>

#include <cmath>

#include "libop/base/text.h"

namespace oprof {

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  out_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  literal("\"");
  const std::string valid = valid_utf8(text);
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const auto c = static_cast<unsigned char>(valid[i]);
    const auto next = static_cast<unsigned char>(valid[i + 1]);
    if (c == '"' || c == '\\') {
      out_ += {'\\', valid[i]};
    } else if (c < 0x20 || c == 0x7f || c == '<') {
      out_ += fmt::format("\\u{:04x}", c);
    } else if (c == 0xc2 && next < 0xa0) {  // A C1 code, which a terminal would obey.
      out_ += fmt::format("\\u{:04x}", next);
      ++i;
    } else {
      out_ += valid[i];
    }
  }
  out_ += '"';
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  return std::isfinite(number) ? literal(fmt::format("{}", number)) : null();
}

JsonWriter& JsonWriter::open(char bracket) {
  literal({&bracket, 1});
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  out_ += bracket;
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::literal(std::string_view text) {
  if (needs_comma_) out_ += ',';
  out_ += text;
  needs_comma_ = true;
  return *this;
}

}  // namespace oprof
