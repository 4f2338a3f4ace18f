#include "libop/session/key_value_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

// Nothing if a quote is left open. Outside quotes a backslash stays: events use it.
std::optional<std::string> unquote(std::string_view text) {
  std::string value;
  std::size_t without_trailing_blanks = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool blank = quote == 0 && (c == ' ' || c == '\t');
    if (quote == 0 && c == '#' && i > 0 && (text[i - 1] == ' ' || text[i - 1] == '\t')) break;
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (quote == '"' && c == '\\' && text.substr(i + 1, 1).find_first_of("\"\\$`") == 0) {
      value += text[++i];
    } else if (!blank || without_trailing_blanks > 0) {
      value += c;
    }
    if (!blank) without_trailing_blanks = value.size();
  }
  if (quote != 0) return std::nullopt;
  return value.substr(0, without_trailing_blanks);
}

}  // namespace

std::vector<KeyValue> parse_key_values(std::string_view text, const std::string& file) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(file + " is not UTF-8 text", "save it as UTF-8, or remove it");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::vector<KeyValue> entries;
  int number = 0;
  for (std::string_view line : split(text, line_end)) {
    ++number;
    line = trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    const auto refuse = [&](std::string_view cause, const char* fix) {
      return Error(fmt::format("{}:{}: {}: {}", file, number, cause, line), fix);
    };
    const std::string_view setting = line.starts_with("export ") ? line.substr(7) : line;
    const std::size_t equals = setting.find('=');
    std::string key(trim(setting.substr(0, equals)));
    if (equals == std::string_view::npos || key.empty() ||
        !std::all_of(key.begin(), key.end(), is_word_character)) {
      throw refuse("not a setting", "write KEY=value, or start the line with #");
    }
    const std::optional<std::string> value = unquote(setting.substr(equals + 1));
    if (!value) throw refuse("a quote is not closed", "close it on the same line");
    for (char& c : key) c = static_cast<char>(std::toupper(c));
    entries.push_back({std::move(key), *value, number});
  }
  return entries;
}

std::string format_key_value(std::string_view key, std::string_view value) {
  if (value.find_first_of("\r\n") != std::string_view::npos) {
    throw Error(fmt::format("cannot store {}: its value holds a line break", key),
                "choose a name without one");
  }
  const auto plain = [](char c) {
    return is_word_character(c) || std::string_view("-:,./").find(c) != std::string_view::npos;
  };
  if (std::all_of(value.begin(), value.end(), plain)) return fmt::format("{}={}\n", key, value);
  std::string quoted;
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '$' || c == '`') quoted += '\\';
    quoted += c;
  }
  return fmt::format("{}=\"{}\"\n", key, quoted);
}

}  // namespace oprof
