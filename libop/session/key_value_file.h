// The syntax of daemonrc: KEY=value lines, as a shell would mostly read them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace oprof {

struct KeyValue {
  std::string key;  // In upper case.
  std::string value;
  int line = 0;
};

// Takes comments, quotes, "export", spaces around "=", any line ending, and a byte order mark.
// Throws, naming `file` and the line, on anything else.
std::vector<KeyValue> parse_key_values(std::string_view text, const std::string& file);

// One line, with its newline, that parse_key_values reads back as given.
std::string format_key_value(std::string_view key, std::string_view value);

}  // namespace oprof
