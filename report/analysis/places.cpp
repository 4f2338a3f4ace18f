#include "report/analysis/places.h"

#include <algorithm>
#include <iterator>

#include "libop/base/text.h"
#include "libop/present/phrases.h"
#include "report/analysis/own_code.h"

namespace oprof {
namespace {

constexpr std::size_t kBriefFrames = 6;
constexpr std::size_t kLibraryFrames = 3;
constexpr std::size_t kBriefNameWidth = 48;
constexpr std::size_t kBriefWidth = 90;  // No frame is added after this.

// What every stack starts with says nothing of this one.
bool is_start_up_code(const std::string& name) {
  static constexpr std::string_view kPrefixes[] = {"__libc_start_", "start_thread",  "__clone",
                                                   "__GI___clone",  "ret_from_fork", "[libc.so"};
  return name == "_start" || name == "clone" || name == "clone3" || name == "thread_start" ||
         name == "kthread" ||
         std::any_of(std::begin(kPrefixes), std::end(kPrefixes),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// Python's way from a script into any built-in function.
bool is_call_glue(std::string_view name) {
  static constexpr std::string_view kPrefixes[] = {"PyObject_", "_PyObject_", "cfunction_",
                                                   "method_vectorcall"};
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// Cuts scopes from the front, since the function's own name is last: "...Table::insert".
std::string without_outer_scopes(std::string_view name, std::size_t width) {
  if (name.size() <= width) return printable(name);
  std::size_t start = 0;
  for (std::size_t at = 1; at < name.size() && name.size() - start > width - 3; ++at) {
    const bool parts =
        name[at - 1] == '.' || name[at - 1] == '/' || name.substr(0, at).ends_with("::");
    if (parts) start = at;
  }
  return (start == 0 ? "" : "...") + shortened(name.substr(start), width);
}

}  // namespace

Places::Places(const Functions& functions, Sources& sources)
    : functions_(functions), own_(find_own_code(functions.profile(), sources)) {}

Places::Chain Places::chain(LocationId leaf, StackId callers) const {
  Chain chain;
  const auto add = [&](LocationId location) {
    chain.functions.push_back(functions_.at(location));
    chain.own.push_back(location < own_.size() && own_[location]);
  };
  add(leaf);
  chain.truncated = is_truncated(functions_.profile().walk(callers, add));
  return chain;
}

std::size_t Places::kernel_depth(const Chain& chain) const {
  std::size_t depth = 0;
  while (depth < chain.functions.size() && functions_.image(chain.functions[depth]).in_kernel()) {
    ++depth;
  }
  return depth;
}

std::string Places::short_name(FunctionId function) const {
  const std::string& name = functions_.name(function);
  const std::string& symbol = functions_.symbol(function).name;
  if (symbol.empty()) return printable(name);
  return without_outer_scopes(name == symbol ? name : brief_name(symbol), kBriefNameWidth);
}

// The innermost function, and the outermost that tell what the program asked for.
std::vector<std::string> Places::library_names(const Chain& chain, std::size_t from,
                                               std::size_t to) const {
  std::vector<std::string> names;
  std::size_t room = to - from <= kLibraryFrames + 1 ? kLibraryFrames : kLibraryFrames - 1;
  for (std::size_t at = to; at-- > from;) {
    const FunctionId function = chain.functions[at];
    const bool tells = functions_.is_named(function) && !is_call_glue(functions_.name(function));
    if (at == from || (tells && room != 0)) {
      names.push_back(short_name(function));
      room -= room != 0 ? 1 : 0;
    } else if (names.empty() || names.back() != "...") {
      names.emplace_back("...");
    }
  }
  std::ranges::reverse(names);
  return names;
}

std::string Places::list(const Chain& chain, std::size_t from, std::size_t to,
                         std::size_t most) const {
  const bool to_root = to == chain.functions.size();
  if (to_root && !chain.truncated) {
    // A stripped program's _start has no name to know it by.
    if (to > from + 2 && functions_.name(chain.functions[to - 2]).starts_with("__libc_start_"))
      --to;
    while (to > from + 1 && is_start_up_code(functions_.name(chain.functions[to - 1]))) --to;
  }
  const auto next_own = [&](std::size_t at) {
    while (at < to && !chain.own[at]) ++at;
    return at;
  };
  const std::size_t first_own = next_own(from);
  std::size_t at = first_own != to ? first_own : from;
  std::vector<std::string> names = library_names(chain, from, at);
  // From there on, frames of libraries and those with no name give way to the program's named ones.
  const auto next_wanted = [&](std::size_t frame) {
    while (frame < to && !(chain.own[frame] && functions_.is_named(chain.functions[frame])))
      ++frame;
    return frame;
  };
  const bool has_own = at != to && chain.own[at];
  for (std::size_t shown = 0, width = 0; at < to; ++at, ++shown) {
    if (has_own && next_own(at) == to) break;
    if (shown == most || width > kBriefWidth) return join(names, " < ") + " < ...";
    const std::size_t wanted = has_own && shown != 0 ? next_wanted(at) : to;
    if (wanted != to && wanted != at && (wanted > at + 1 || chain.own[at])) {
      at = wanted;
      names.emplace_back("...");
    }
    width += names.emplace_back(short_name(chain.functions[at])).size() + 3;
  }
  if (to_root && chain.truncated && to > from) names.emplace_back("[truncated]");
  return join(names, " < ");
}

const std::string& Places::brief(const Count& count) {
  std::string& text = briefs_[std::uint64_t{functions_.at(count.leaf)} << 32 | count.callers];
  if (!text.empty()) return text;
  const Chain frames = chain(count.leaf, count.callers);
  const std::size_t size = frames.functions.size();
  const std::size_t kernel = kernel_depth(frames);
  text = list(frames, kernel == size ? 0 : kernel, size, kBriefFrames);
  if (kernel != 0 && kernel != size) text += " [" + short_name(frames.functions.front()) + "]";
  return text;
}

const std::string& Places::brief(StackId stack) {
  const StackNode& leaf = functions_.profile().stacks[stack];
  return brief({.leaf = leaf.location, .callers = leaf.parent});
}

std::string Places::brief_callers(const Count& count) const {
  const Chain frames = chain(count.leaf, count.callers);
  const std::size_t size = frames.functions.size();
  const std::size_t kernel = kernel_depth(frames);
  if (kernel <= 1 || kernel == size) return list(frames, 1, size, kBriefFrames);
  return list(frames, 1, kernel, 2) + " < " + list(frames, kernel, size, kBriefFrames - 2);
}

std::string Places::whole(LocationId leaf, StackId callers) const {
  const Chain frames = chain(leaf, callers);
  std::string text = frames.truncated ? "[truncated]" : "";
  for (auto function = frames.functions.rbegin(); function != frames.functions.rend(); ++function) {
    text.append(text.empty() ? "" : ";").append(functions_.folded_name(*function));
  }
  return text;
}

std::string Places::whole(StackId stack) const {
  const StackNode& leaf = functions_.profile().stacks[stack];
  return whole(leaf.location, leaf.parent);
}

}  // namespace oprof
