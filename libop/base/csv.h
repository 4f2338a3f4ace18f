#pragma once

#include <string>
#include <string_view>

namespace oprof {

// Quoted as in RFC 4180 if it needs to be, also where a spreadsheet splits at semicolons.
inline std::string csv_quoted(std::string_view cell) {
  if (cell.find_first_of(",;\"\r\n") == std::string_view::npos) return std::string(cell);
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace oprof
