#include "report/analysis/places.h"

#include <algorithm>
#include <iterator>

#include "libop/present/phrases.h"

namespace oprof {
namespace {

constexpr std::size_t kBriefFrames = 6;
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

// "ns::f(int) const" becomes "ns::f".
std::string_view without_parameters(std::string_view name) {
  const std::size_t close = name.rfind(')');
  if (close == std::string_view::npos || name.find("::", close) != std::string_view::npos) {
    return name;
  }
  int depth = 0;
  for (std::size_t at = close; at > 0; --at) {
    depth += static_cast<int>(name[at] == ')') - static_cast<int>(name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

}  // namespace

Places::Chain Places::chain(LocationId leaf, StackId callers) const {
  Chain chain{{functions_.at(leaf)}};
  chain.truncated = is_truncated(functions_.profile().walk(
      callers, [&](LocationId caller) { chain.functions.push_back(functions_.at(caller)); }));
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
  return shortened(without_parameters(functions_.name(function)), kBriefNameWidth);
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
  std::string text;
  for (std::size_t at = from; at < to; ++at) {
    if (at == from + most || text.size() > kBriefWidth) return text + " < ...";
    text += (at == from ? "" : " < ") + short_name(chain.functions[at]);
  }
  return to_root && chain.truncated && to > from ? text + " < [truncated]" : text;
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

}  // namespace oprof
