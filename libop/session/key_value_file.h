// The syntax of daemonrc: KEY=value lines, as a shell would mostly read them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oprof {

struct KeyValue {
  std::string key;  // In upper case.
  std::string value;
  int line = 0;
  std::string comment;  // What follows the value on its line, with the blanks before the "#".
};

// Takes comments, quotes, "export", spaces around "=", any line ending, and a byte order mark.
// Throws, naming `file` and the line, on anything else.
std::vector<KeyValue> parse_key_values(std::string_view text, const std::string& file);

// One line, with its newline, that parse_key_values reads back as given.
std::string format_key_value(std::string_view key, std::string_view value);

// `text` with the key set on its last line, or on a new one; without a value, with the key
// removed. Comments and every other line stay as they are.
std::string with_key_value(std::string_view text, const std::string& file, std::string_view key,
                           const std::optional<std::string>& value);

// Keeps the file's mode and group, and a symbolic link to it.
void rewrite_settings_file(const std::string& path, std::string_view text);

}  // namespace oprof
