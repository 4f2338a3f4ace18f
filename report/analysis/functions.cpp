#include "report/analysis/functions.h"

#include <fmt/format.h>

#include <algorithm>
#include <compare>
#include <tuple>
#include <unordered_map>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/function_names.h"

namespace oprof {
namespace {

using SymbolIds = std::vector<SymbolId>;

// Of symbols with one name and path, in order of image: whether one version holds two.
bool has_namesakes(const Profile& profile, SymbolIds::iterator first, SymbolIds::iterator last) {
  if (profile.images[profile.symbols[*first].image].kind == ImageKind::kJit) return false;
  return std::adjacent_find(first, last, [&](SymbolId a, SymbolId b) {
           const Symbol& left = profile.symbols[a];
           const Symbol& right = profile.symbols[b];
           return left.image == right.image && left.start != right.start;
         }) != last;
}

// Points each symbol at the one that stands for it in all versions of its binary.
void match_versions(const Profile& profile, const std::vector<ImageId>& first, SymbolIds& leader) {
  std::vector<bool> may_repeat(first.size());
  for (ImageId image = 0; image < first.size(); ++image) {
    if (first[image] != image || profile.images[image].kind == ImageKind::kJit) {
      may_repeat[first[image]] = true;
    }
  }
  SymbolIds order;
  for (SymbolId id = 1; id < profile.symbols.size(); ++id) {
    const Symbol& symbol = profile.symbols[id];
    if (may_repeat[first[symbol.image]] && !symbol.name.empty()) order.push_back(id);
  }
  const auto group = [&](SymbolId id) {
    const Symbol& symbol = profile.symbols[id];
    return std::tie(first[symbol.image], symbol.name, symbol.definition.file,
                    symbol.definition.first_line);
  };
  const auto start = [&](SymbolId id) {
    return stable_start(profile.images[profile.symbols[id].image], profile.symbols[id]);
  };
  std::ranges::sort(order, [&](SymbolId a, SymbolId b) {
    const auto by_group = group(a) <=> group(b);
    if (std::is_neq(by_group)) return std::is_lt(by_group);
    return std::tie(profile.symbols[a].image, a) < std::tie(profile.symbols[b].image, b);
  });
  for (auto begin = order.begin(); begin != order.end();) {
    const auto end =
        std::find_if(begin, order.end(), [&](SymbolId id) { return group(id) != group(*begin); });
    const bool by_address = has_namesakes(profile, begin, end);
    for (auto at = begin; at != end; ++at) {
      leader[*at] = *std::find_if(
          begin, end, [&](SymbolId id) { return !by_address || start(id) == start(*at); });
    }
    begin = end;
  }
}

}  // namespace

Functions::Functions(const Profile& profile, Demangling demangling, Versions versions)
    : profile_(profile), demangling_(demangling), functions_(1) {
  const std::vector<ImageId> first = first_versions(profile);
  SymbolIds leader(profile.symbols.size());
  for (SymbolId id = 0; id < leader.size(); ++id) leader[id] = id;
  if (versions == Versions::kMatched) match_versions(profile, first, leader);

  std::vector<FunctionId> by_symbol(profile.symbols.size());
  std::vector<FunctionId> by_image(profile.images.size());
  by_location_.reserve(profile.locations.size());
  for (const Location& location : profile.locations) {
    const SymbolId symbol = leader[location.symbol];
    const ImageId image = symbol != kNoSymbol              ? profile.symbols[symbol].image
                          : versions == Versions::kMatched ? first[location.image]
                                                           : location.image;
    FunctionId& id = symbol != kNoSymbol ? by_symbol[symbol] : by_image[image];
    if (id == 0) {
      id = static_cast<FunctionId>(functions_.size());
      functions_.push_back({image, symbol});
    }
    by_location_.push_back(id);
  }
  names_.resize(functions_.size());
  names_[kTruncatedFunction] = "[truncated]";
}

const std::string& Functions::name(FunctionId id) const {
  std::string& name = names_[id];
  if (!name.empty()) return name;
  if (is_named(id))
    return name =
               demangle(symbol(id).name, is_script(symbol(id)) ? Demangling::kNone : demangling_);
  std::string_view file = image_name(image(id));
  // The image's own name says which process and range: "anon (tgid:7 range:0x1000-0x2000)".
  if (image(id).kind == ImageKind::kAnonymous) file = file.substr(0, file.find(" (tgid:"));
  if (file.starts_with('[') && file.ends_with(']')) file = file.substr(1, file.size() - 2);
  if (functions_[id].symbol == kNoSymbol) return name = fmt::format("[{}]", file);
  return name = fmt::format("[{}+{:#x}]", file, symbol(id).start);
}

std::string Functions::folded_name(FunctionId id) const {
  std::string text = name(id);
  std::ranges::replace(text, ';', ':');
  const bool scripted = image(id).kind == ImageKind::kJit || is_script(symbol(id));
  return text + (image(id).in_kernel() ? "_[k]" : scripted ? "_[j]" : "");
}

bool Functions::matches(FunctionId id, const std::string& glob) const {
  return is_named(id) ? symbol_matches(symbol(id).name, demangling_, glob)
                      : glob_matches(glob, name(id));
}

bool symbol_matches(std::string_view symbol, Demangling demangling, const std::string& glob) {
  return glob_matches(glob, demangle(std::string(symbol), demangling)) ||
         std::ranges::any_of(spellings_of(symbol), [&](const std::string& spelling) {
           return glob_matches(glob, spelling);
         });
}

bool Functions::passes(FunctionId id, const std::vector<std::string>& included,
                       const std::vector<std::string>& excluded) const {
  const auto is_it = [&](const std::string& word) {
    if (word == name(id) || word == symbol(id).name) return true;
    return is_named(id) && std::ranges::count(spellings_of(symbol(id).name), word) != 0;
  };
  return (included.empty() || std::ranges::any_of(included, is_it)) &&
         std::ranges::none_of(excluded, is_it);
}

std::vector<ImageId> first_versions(const Profile& profile) {
  std::unordered_map<std::string_view, ImageId> by_path;
  std::vector<ImageId> first;
  for (ImageId image = 0; image < profile.images.size(); ++image) {
    first.push_back(by_path.try_emplace(profile.images[image].path, image).first->second);
  }
  return first;
}

std::uint64_t stable_start(const Image& image, const Symbol& symbol) {
  return image.in_kernel() ? symbol.start - image.text_start : symbol.start;
}

std::string_view image_name(const Image& image, bool full_path) {
  return full_path || !image.path.starts_with('/') ? std::string_view(image.path)
                                                   : base_name(image.path);
}

}  // namespace oprof
