#include "libop/image/demangle.h"

#include <cstdlib>
#include <memory>
#include <optional>

#include "libop/base/error.h"
#include "libop/image/standard_names.h"

#define HAVE_DECL_BASENAME 1
#include <demangle.h>

namespace oprof {
namespace {

// Back-references let a short name expand without end, and libiberty cannot be told to stop.
constexpr std::size_t kLongestDemangled = 1 << 20;
struct TooLong {};

void append_piece(const char* piece, std::size_t length, void* target) {
  auto& text = *static_cast<std::string*>(target);
  if (text.size() > kLongestDemangled) throw TooLong();
  text.append(piece, length);
}

std::optional<std::string> expand(const std::string& name, int options) {
  if (name.starts_with("_D")) {
    const std::unique_ptr<char, void (*)(void*)> text(dlang_demangle(name.c_str(), options),
                                                      std::free);
    return text ? std::optional<std::string>(text.get()) : std::nullopt;
  }
  // Rust's older scheme is also valid C++, with a hash at the end.
  for (const auto language : {rust_demangle_callback, cplus_demangle_v3_callback}) {
    std::string text;
    try {
      if (language(name.c_str(), options, append_piece, &text) != 0) return text;
    } catch (const TooLong&) {
      break;
    }
  }
  return std::nullopt;
}

std::string demangle_with(std::string_view name, int options, bool shorten) {
  if (!name.starts_with('_')) return std::string(name);
  const std::string_view suffix = name.ends_with("@plt") ? "@plt" : "";
  const std::optional<std::string> text =
      expand(std::string(name.substr(0, name.size() - suffix.size())), options);
  if (!text) return std::string(name);
  return (shorten ? shorten_standard_names(*text) : *text) + std::string(suffix);
}

}  // namespace

Demangling parse_demangling(std::string_view word) {
  if (word == "none") return Demangling::kNone;
  if (word == "normal") return Demangling::kNormal;
  if (word == "smart") return Demangling::kSmart;
  throw Error("unknown --demangle style \"" + std::string(word) + "\"",
              "use none, normal or smart");
}

std::string demangle(std::string_view name, Demangling style) {
  if (style == Demangling::kNone) return std::string(name);
  return demangle_with(name, DMGL_PARAMS | DMGL_ANSI, style == Demangling::kSmart);
}

std::string demangle_name_only(std::string_view name) { return demangle_with(name, 0, false); }

std::string brief_name(std::string_view name) {
  return without_template_arguments(demangle_name_only(name));
}

}  // namespace oprof
