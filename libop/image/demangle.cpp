#include "libop/image/demangle.h"

#include <pthread.h>

#include <algorithm>
#include <csetjmp>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "libop/base/error.h"
#include "libop/image/function_names.h"
#include "libop/image/other_manglings.h"
#include "libop/image/standard_names.h"

#define HAVE_DECL_BASENAME 1
#include <demangle.h>

namespace oprof {
namespace {

using Demangler = int (*)(const char*, int, demangle_callbackref, void*);

// Back-references let a short name expand without end, and libiberty cannot be told to stop. Its
// callback functions keep all on the stack, so a jump out of them leaves nothing behind.
struct DemangledText {
  static constexpr std::size_t kLongest = 1 << 20;

  static void append(const char* piece, std::size_t length, void* target) {
    auto& self = *static_cast<DemangledText*>(target);
    if (self.text.size() > kLongest) std::longjmp(self.too_long, 1);
    self.text.append(piece, length);
  }

  [[gnu::noinline]] bool fill(Demangler demangler, const char* name, int options) {
    if (setjmp(too_long) != 0) return false;
    return demangler(name, options, append, this) != 0;
  }

  std::string text;
  std::jmp_buf too_long{};
};

std::optional<std::string> expand_with(Demangler demangler, const std::string& name, int options) {
  DemangledText result;
  if (!result.fill(demangler, name.c_str(), options)) return std::nullopt;
  return std::move(result.text);
}

// To spare the stack, libiberty refuses C++ names longer than this unless it is told otherwise.
constexpr std::size_t kLongestOrdinaryName = DEMANGLE_RECURSION_LIMIT / 2;

// Runs on a thread whose stack is large enough for any name of that length: it holds a row for
// each pair of a template and a back-reference. Few of its pages are ever touched.
std::optional<std::string> expand_long_name(const std::string& name, int options) {
  constexpr std::size_t kLongestName = 32 << 10;
  if (name.size() > kLongestName) return std::nullopt;
  std::optional<std::string> text;
  auto work = [&] {
    text = expand_with(cplus_demangle_v3_callback, name, options | DMGL_NO_RECURSE_LIMIT);
  };
  const auto run = [](void* argument) -> void* {
    (*static_cast<decltype(work)*>(argument))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (4 << 20) + name.size() * (1024 + 2 * name.size()));
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, run, &work) == 0) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return text;
}

// For a name too long to expand whole: what comes before its first template arguments.
std::optional<std::string> expand_start(const std::string& name) {
  for (std::size_t at = name.find('I'); at < kLongestOrdinaryName; at = name.find('I', at + 1)) {
    const std::string start = name.substr(0, at) + (name.starts_with("_ZN") ? "E" : "");
    if (auto text = expand_with(cplus_demangle_v3_callback, start, 0)) return *text + "<...>";
  }
  return std::nullopt;
}

std::optional<std::string> expand(const std::string& name, int options) {
  if (name.starts_with("caml")) return expand_ocaml(name, (options & DMGL_PARAMS) != 0);
  if (name.starts_with('L')) return expand_java(name, (options & DMGL_PARAMS) != 0);
  if (!name.starts_with('_')) return std::nullopt;
  if (name.starts_with("_D")) {
    const std::unique_ptr<char, void (*)(void*)> text(dlang_demangle(name.c_str(), options),
                                                      std::free);
    return text ? std::optional<std::string>(text.get()) : std::nullopt;
  }
  // Rust's older scheme is also valid C++, with a hash at the end.
  if (auto text = expand_with(rust_demangle_callback, name, options))
    return finish_rust_name(*text);
  if (name.size() <= kLongestOrdinaryName) {
    return expand_with(cplus_demangle_v3_callback, name, options);
  }
  std::optional<std::string> text = expand_long_name(name, options);
  return text ? text : expand_start(name);
}

std::string demangle_one(std::string_view name, int options, bool shorten) {
  const std::string_view suffix = name.ends_with("@plt") ? "@plt" : "";
  const std::optional<std::string> text =
      expand(std::string(name.substr(0, name.size() - suffix.size())), options);
  if (!text) return std::string(name);
  return (shorten ? shorten_standard_names(*text) : *text) + std::string(suffix);
}

std::string demangle_with(std::string_view symbol, int options, bool shorten) {
  constexpr std::size_t kMostShown = 3;
  const std::vector<std::string_view> names = folded_names(symbol);
  std::string text = demangle_one(names.front(), options, shorten);
  for (std::size_t at = 1; at < std::min(names.size(), kMostShown + 1); ++at) {
    text += kFoldedSeparator;
    text += at < kMostShown ? demangle_one(names[at], options, shorten) : "...";
  }
  return text;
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
