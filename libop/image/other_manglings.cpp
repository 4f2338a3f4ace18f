#include "libop/image/other_manglings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>
#include <vector>

#include "libop/base/text.h"

namespace oprof {
namespace {

// What stands between two dollar signs in Rust's older scheme: "LT", or "uf6" for U+00F6.
std::optional<std::string> rust_escape(std::string_view code) {
  constexpr std::array<std::pair<std::string_view, const char*>, 8> kNamed = {{{"SP", "@"},
                                                                               {"BP", "*"},
                                                                               {"RF", "&"},
                                                                               {"LT", "<"},
                                                                               {"GT", ">"},
                                                                               {"LP", "("},
                                                                               {"RP", ")"},
                                                                               {"C", ","}}};
  for (const auto& [name, text] : kNamed) {
    if (code == name) return text;
  }
  const auto point = code.starts_with('u') ? parse_unsigned(code.substr(1), 16) : std::nullopt;
  if (!point || *point < ' ' || *point > 0x10ffff || (*point >= 0xd800 && *point < 0xe000)) {
    return std::nullopt;
  }
  const std::u8string letter =
      std::filesystem::path(std::u32string(1, static_cast<char32_t>(*point))).u8string();
  return std::string(letter.begin(), letter.end());
}

// Takes one type off the front of a descriptor. Empty if there is none.
std::string take_java_type(std::string_view& rest) {
  constexpr std::string_view kLetters = "BCDFIJSVZ";
  constexpr std::array kPrimitives = {"byte", "char",  "double", "float",  "int",
                                      "long", "short", "void",   "boolean"};
  const std::size_t dimensions = rest.find_first_not_of('[');
  if (dimensions == std::string_view::npos) return {};
  const bool is_class = rest[dimensions] == 'L';
  const std::size_t last = is_class ? rest.find(';') : dimensions;
  const std::size_t primitive = kLetters.find(rest[dimensions]);
  if ((is_class ? last : primitive) == std::string_view::npos) return {};
  std::string type(is_class ? rest.substr(dimensions + 1, last - dimensions - 1)
                            : kPrimitives[primitive]);
  std::ranges::replace(type, '/', '.');
  for (std::size_t each = 0; each < dimensions; ++each) type += "[]";
  rest.remove_prefix(last + 1);
  return type;
}

}  // namespace

std::string finish_rust_name(std::string_view rest) {
  if (rest.find("$u") == std::string_view::npos) return std::string(rest);
  std::string text;
  while (!rest.empty()) {
    const std::size_t end = rest.starts_with('$') ? rest.find('$', 1) : std::string_view::npos;
    const auto escaped =
        end != std::string_view::npos ? rust_escape(rest.substr(1, end - 1)) : std::nullopt;
    const bool separator = rest.starts_with("..");
    text += escaped ? std::string_view(*escaped) : separator ? "::" : rest.substr(0, 1);
    rest.remove_prefix(escaped ? end + 1 : separator ? 2 : 1);
  }
  return text;
}

std::optional<std::string> expand_ocaml(std::string_view name, bool with_number) {
  if (!name.starts_with("caml") || name.size() < 5 || name[4] < 'A' || name[4] > 'Z')
    return std::nullopt;
  name.remove_prefix(4);
  std::string text;
  while (!name.empty()) {
    // Identifiers start with a letter, and the codes of characters with a digit.
    const std::size_t signs = name.starts_with("$$") ? 2 : 1;
    const bool escape = name.starts_with('$') && name.size() >= signs + 2 && name[signs] <= '9';
    const auto code = escape ? parse_unsigned(name.substr(signs, 2), 16) : std::nullopt;
    const bool underscores = name.starts_with("__");
    text += code ? static_cast<char>(*code) : underscores || name[0] == '$' ? '.' : name[0];
    name.remove_prefix(code ? signs + 2 : underscores ? 2 : 1);
  }
  if (text.find('.') == std::string::npos) return std::nullopt;
  const std::size_t last = text.find_last_not_of("0123456789");
  if (!with_number && text[last] == '_' && last + 1 < text.size()) text.resize(last);
  return text;
}

std::optional<std::string> expand_java(std::string_view name, bool with_types) {
  const std::string owner = take_java_type(name);
  const std::string_view method = name.substr(0, name.find('('));
  if (owner.empty() || method.empty() || method.size() == name.size()) return std::nullopt;
  name.remove_prefix(method.size() + 1);
  std::vector<std::string> parameters;
  while (!name.starts_with(')')) {
    if (parameters.emplace_back(take_java_type(name)).empty()) return std::nullopt;
  }
  name.remove_prefix(1);
  const std::string result = take_java_type(name);
  if (result.empty() || !name.empty()) return std::nullopt;
  return with_types ? fmt::format("{} {}.{}({})", result, owner, method, join(parameters, ", "))
                    : fmt::format("{}.{}", owner, method);
}

}  // namespace oprof
