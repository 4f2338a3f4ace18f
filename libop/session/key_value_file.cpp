#include "libop/session/key_value_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/output_file.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

char line_end_of(std::string_view text) {
  return text.find('\n') == std::string_view::npos && text.find('\r') != std::string_view::npos
             ? '\r'
             : '\n';
}

// Nothing if a quote is left open. Outside quotes a backslash stays: events use it.
std::optional<std::string> unquote(std::string_view text, std::string& comment) {
  std::string value;
  std::size_t without_trailing_blanks = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool blank = quote == 0 && (c == ' ' || c == '\t');
    if (quote == 0 && c == '#' && i > 0 && (text[i - 1] == ' ' || text[i - 1] == '\t')) {
      comment = text.substr(text.find_last_not_of(" \t", i - 1) + 1);
      break;
    }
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
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<KeyValue> entries;
  int number = 0;
  for (std::string_view line : split(text, line_end_of(text))) {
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
    std::string comment;
    const std::optional<std::string> value = unquote(setting.substr(equals + 1), comment);
    if (!value) throw refuse("a quote is not closed", "close it on the same line");
    for (char& c : key) c = static_cast<char>(std::toupper(c));
    entries.push_back({std::move(key), *value, number, std::move(comment)});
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

std::string with_key_value(std::string_view text, const std::string& file, std::string_view key,
                           const std::optional<std::string>& value) {
  std::vector<KeyValue> entries = parse_key_values(text, file);
  std::erase_if(entries, [&](const KeyValue& entry) { return entry.key != key; });
  const std::string mark(text.starts_with(kByteOrderMark) ? kByteOrderMark : "");
  text.remove_prefix(mark.size());
  const std::string line_end(1, line_end_of(text));
  const std::string padding = text.find("\r\n") != std::string_view::npos ? "\r" : "";
  const std::vector<std::string_view> old_lines = split(text, line_end[0]);
  std::vector<std::string> lines(old_lines.begin(), old_lines.end());

  if (value) {
    const std::string setting(trim(format_key_value(key, *value)));
    if (entries.empty()) {
      if (!lines.back().empty()) {
        lines.back() += padding;
        lines.emplace_back();
      }
      lines.insert(lines.end() - 1, setting + padding);
    } else {
      std::string& line = lines[entries.back().line - 1];
      line = fmt::format("{}{}{}{}", trim(line).starts_with("export ") ? "export " : "", setting,
                         entries.back().comment, padding);
    }
    return mark + join(lines, line_end);
  }
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    const auto line = lines.begin() + entry->line - 1;
    *line = std::string(trim(entry->comment)) + padding;
    if (entry->comment.empty()) lines.erase(line);
  }
  return mark + join(lines, line_end);
}

void rewrite_settings_file(const std::string& path, std::string_view text) {
  if (try_read_file(path) == text) return;
  OutputFile file(
      path, {.may_replace = [](const std::string&) { return true; }, .give_to_caller = false});
  file.write(text);
  file.commit(Readers::kAnyone);
}

}  // namespace oprof
