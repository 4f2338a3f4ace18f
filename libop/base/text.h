#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

std::string_view trim(std::string_view text);
// Removes the text up to the separator, or all of it, and gives it.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(field.size() == text.size() ? field.size() : field.size() + 1);
  return field;
}
std::string to_lower(std::string_view text);
bool equals_ignoring_case(std::string_view a, std::string_view b);

// Every field, empty ones included. The views point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_words(std::string_view text);
// The trimmed, non-empty items of a comma list, where "\," is a comma within an item.
std::vector<std::string> split_list(std::string_view text);
std::string join(const std::vector<std::string>& items, std::string_view separator);

// All of `text` as a number. Base 0 is decimal, or hexadecimal after "0x".
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 0);
std::optional<double> parse_decimal(std::string_view text);
// "4096", "512K", "2GiB": units are powers of 1024.
std::optional<std::uint64_t> parse_size(std::string_view text);
std::string format_size(std::uint64_t bytes);
std::string to_hex(Bytes bytes);

// fnmatch, where '*' also crosses '/'.
bool glob_matches(const std::string& glob, const std::string& text);

// Up to `most` candidates that `word` may be a misspelling of, nearest first, ignoring case.
std::vector<std::string> nearest_words(std::string_view word,
                                       const std::vector<std::string>& candidates,
                                       std::size_t most = 3);

// `text` as valid UTF-8 without control codes: offending bytes are written as \xNN. Every name
// that comes from a profiled program passes through this before a person sees it.
std::string printable(std::string_view text);
// As printable(), but control codes stay: for formats that have their own escapes for them.
std::string valid_utf8(std::string_view text);

}  // namespace oprof
