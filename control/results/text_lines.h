#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {

inline constexpr const char* kWriteItAgain = "copy it again, or have its tool write it again";

// Reads a text format. Lines are trimmed, and blank ones and comments are left out.
class TextLines {
 public:
  explicit TextLines(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
  }

  // Empty at the end.
  std::string_view next() {
    while (!rest_.empty()) {
      std::size_t end = 0;
      while (end < rest_.size() && rest_[end] != '\n' && rest_[end] != '\r') ++end;
      const std::string_view line = trim(rest_.substr(0, end));
      is_unfinished_ = end == rest_.size();
      rest_.remove_prefix(is_unfinished_ ? end : end + (rest_.substr(end, 2) == "\r\n" ? 2 : 1));
      ++number_;
      if (!line.empty() && line[0] != '#') return line;
    }
    return {};
  }
  // Whether the text ends within the last line that was given.
  [[nodiscard]] bool is_unfinished() const { return is_unfinished_; }

  [[nodiscard]] Error error(std::string_view cause, std::string fix = kWriteItAgain) const {
    return Error(
        fmt::format("{}line {}: {}", is_unfinished_ ? "it may be cut off in " : "", number_, cause),
        std::move(fix));
  }
  // In base 0, it may be hexadecimal. Throws unless it fits.
  template <typename Number = std::uint64_t>
  [[nodiscard]] Number number(std::string_view word, int base = 10) const {
    const std::optional<std::uint64_t> value = parse_unsigned(trim(word), base);
    if (value && *value <= std::numeric_limits<Number>::max()) return static_cast<Number>(*value);
    throw error(fmt::format("\"{}\" is not a whole number in range", word.substr(0, 40)));
  }

 private:
  std::string_view rest_;
  std::size_t number_ = 0;
  bool is_unfinished_ = false;
};

// Removes a word, which blanks may surround, and gives it.
inline std::string_view take_word(std::string_view& text) {
  const auto is_blank = [&](std::size_t at) { return text[at] == ' ' || text[at] == '\t'; };
  std::size_t start = 0;
  while (start < text.size() && is_blank(start)) ++start;
  std::size_t end = start;
  while (end < text.size() && !is_blank(end)) ++end;
  const std::string_view word = text.substr(start, end - start);
  text.remove_prefix(end);
  return word;
}

inline Error cut_off(std::string_view sign) {
  return Error(fmt::format("it is cut off: {}", sign), kWriteItAgain);
}

}  // namespace oprof
