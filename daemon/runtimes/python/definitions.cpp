// Before 3.11 a code object has only its plain name, so its scope is taken from the source.
#include <algorithm>

#include "daemon/runtimes/python/python.h"

namespace oprof {
namespace {

// Just past the string whose first quote is at `at`.
std::size_t end_of_python_string(std::string_view source, std::size_t at) {
  const std::string triple(3, source[at]);
  const std::string_view quote = source.substr(at, source.substr(at, 3) == triple ? 3 : 1);
  for (at += quote.size(); at < source.size(); at += source[at] == '\\' ? 2 : 1) {
    if (source.substr(at).starts_with(quote)) return at + quote.size();
  }
  return source.size();
}

// Just past the line break that ends it. Brackets, strings and backslashes join lines.
std::size_t end_of_logical_line(std::string_view source) {
  int depth = 0;
  for (std::size_t at = 0; at < source.size();) {
    const char next = source[at];
    if (next == '"' || next == '\'') {
      at = end_of_python_string(source, at);
    } else if (next == '#') {
      at = source.find('\n', at);
    } else if (next == '\n' && depth <= 0) {
      return at + 1;
    } else {
      depth += next == '(' || next == '[' || next == '{' ? 1 : 0;
      depth -= next == ')' || next == ']' || next == '}' ? 1 : 0;
      at += next != '\\' ? 1 : source.substr(at + 1).starts_with("\r\n") ? 3 : 2;
    }
  }
  return source.size();
}

std::string_view take_python_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n(:=["));
  text.remove_prefix(std::min(text.find_first_not_of(" \t", word.size()), text.size()));
  return word;
}

}  // namespace

ScriptDefinitions find_python_definitions(std::string_view source) {
  constexpr std::size_t kMostDefinitions = 1 << 14;
  struct Scope {
    std::size_t indent = 0;
    std::string prefix;
  };
  std::vector<Scope> scopes;
  ScriptDefinitions definitions;
  std::uint32_t next_line = 1;
  std::uint32_t first_decorator = 0;
  while (!source.empty() && definitions.size() < kMostDefinitions) {
    std::string_view text = source.substr(0, end_of_logical_line(source));
    source.remove_prefix(text.size());
    const std::uint32_t line = next_line;
    next_line += std::ranges::count(text, '\n');
    const std::size_t indent = text.find_first_not_of(" \t\f\r\n");
    if (indent == std::string_view::npos || text[indent] == '#') continue;
    while (!scopes.empty() && scopes.back().indent >= indent) scopes.pop_back();
    text.remove_prefix(indent);
    const std::uint32_t first_line = first_decorator != 0 ? first_decorator : line;
    first_decorator = text.starts_with('@') ? first_line : 0;

    std::string_view keyword = take_python_word(text);
    if (keyword == "async") keyword = take_python_word(text);
    if (keyword != "def" && keyword != "class") continue;
    const std::string name(take_python_word(text));
    const std::string qualified =
        ((scopes.empty() ? "" : scopes.back().prefix) + name).substr(0, bpf::kLongestScriptText);
    scopes.push_back({indent, qualified + (keyword == "def" ? ".<locals>." : ".")});
    if (scopes.size() > 1) definitions[{first_line, name}] = qualified;
  }
  return definitions;
}

}  // namespace oprof
