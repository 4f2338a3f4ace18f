#include "daemon/runtimes/hotspot/java_code.h"

#include <algorithm>
#include <atomic>

namespace oprof {

std::uint32_t JavaMethod::line_at(std::uint32_t bytecode_index) const {
  const auto after = std::ranges::upper_bound(lines, bytecode_index, {}, &Line::bytecode);
  return after != lines.begin() ? (after - 1)->number : 0;
}

std::size_t JavaMethod::footprint() const {
  constexpr std::size_t kFixed = sizeof(JavaMethod) + 2 * sizeof(RuntimeFunction) + 256;
  return kFixed + 3 * (function->code.name.size() + function->file.size()) +
         lines.size() * sizeof(Line);
}

std::uint64_t CodeBlob::next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

const CodeBlob::Place* CodeBlob::place_after(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(places, address, {}, &Place::address);
  return after != places.end() ? &*after : nullptr;
}

std::size_t CodeBlob::footprint() const {
  return sizeof *this + code.size() + places.size() * sizeof(Place) + scopes.size() * sizeof(Scope);
}

}  // namespace oprof
