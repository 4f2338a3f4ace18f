#include "libop/image/function_names.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "libop/base/text.h"
#include "libop/image/demangle.h"

namespace oprof {
namespace {

// Rust's older mangling ends in "17h", 16 digits and "E". Only that tells its instances apart.
std::string_view without_rust_hash(std::string_view name) {
  constexpr std::size_t kHashSize = 20;
  const bool hashed = name.size() > kHashSize && name.ends_with('E') &&
                      name.substr(name.size() - kHashSize).starts_with("17h");
  return hashed ? name.substr(0, name.size() - kHashSize) : name;
}

// C1 and C2 are the variants of a constructor, CI1 and CI2 if inherited; D0 to D2 a destructor's.
bool are_variants(std::string_view first, std::string_view second) {
  const auto [left, right] = std::ranges::mismatch(first, second);
  const std::string_view before(first.begin(), left);
  return first.size() == second.size() && left != first.end() && *left <= '9' && *right <= '9' &&
         (before.ends_with('C') || before.ends_with('D') || before.ends_with("CI")) &&
         std::equal(left + 1, first.end(), right + 1);
}

bool marks_piece(std::string_view word) {
  return word == "cold" || word == "warm" || word == "eh" || word == "__part";
}

}  // namespace

bool is_mangled(std::string_view name) {
  return name.starts_with("_Z") || name.starts_with("_RN") || name.starts_with("_RI");
}

std::string_view without_clone_suffix(std::string_view name) {
  constexpr std::array<std::string_view, 8> kCopies = {
      "part", "isra", "constprop", "lto_priv", "localalias", "llvm", "__uniq", "specialized"};
  for (std::string_view rest = name;;) {
    // rfind() goes byte by byte, which took a fifth of the time to parse rustc.
    const void* found = rest.empty() ? nullptr : memrchr(rest.data(), '.', rest.size());
    if (found == nullptr || found == rest.data()) return name;
    const std::size_t dot = static_cast<const char*>(found) - rest.data();
    const std::string_view word = rest.substr(dot + 1);
    rest = rest.substr(0, dot);
    if (marks_piece(word) || std::ranges::find(kCopies, word) != kCopies.end()) {
      name = rest;
    } else if (word.find_first_not_of("0123456789") != std::string_view::npos) {
      return name;
    }
  }
}

bool is_split_off(std::string_view name) {
  const std::string_view suffix = name.substr(without_clone_suffix(name).size());
  return !suffix.empty() && std::ranges::any_of(split(suffix, '.'), marks_piece);
}

std::vector<std::string_view> folded_names(std::string_view symbol) {
  if (symbol.find(kFoldedSeparator) == std::string_view::npos) return {symbol};
  std::vector<std::string_view> words = split_words(symbol);
  const std::size_t count = words.size();
  std::erase(words, trim(kFoldedSeparator));
  // A JIT's name may hold anything.
  return 2 * words.size() == count + 1 ? words : std::vector{symbol};
}

bool are_distinct_functions(std::string_view first, std::string_view second) {
  first = without_clone_suffix(first);
  second = without_clone_suffix(second);
  if (is_mangled(first) && is_mangled(second)) {
    return without_rust_hash(first) != without_rust_hash(second) && !are_variants(first, second);
  }
  const auto underscores = [](std::string_view name) {
    return is_mangled(name) ? 0 : name.find_first_not_of('_');
  };
  if (first.size() > second.size()) std::swap(first, second);
  const bool for_large_files = second.starts_with(first) && second.substr(first.size()) == "64";
  return first != second && !for_large_files && underscores(first) == underscores(second) &&
         underscores(first) < 2;
}

std::vector<std::string> spellings_of(std::string_view symbol) {
  std::vector<std::string> spellings;
  const auto add = [&](std::string_view name) {
    spellings.emplace_back(name);
    std::string demangled = demangle(name);
    if (demangled == name) return;
    spellings.push_back(std::move(demangled));
    spellings.push_back(demangle_name_only(name));
  };
  for (const std::string_view name : folded_names(symbol)) {
    add(name);
    if (const std::string_view whole = without_clone_suffix(name); whole != name) add(whole);
  }
  return spellings;
}

}  // namespace oprof
