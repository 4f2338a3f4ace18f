#include "daemon/sources/waits/kernel_locks.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

#include "daemon/sources/waits/records.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

struct KallsymsLine {
  std::uint64_t address;
  std::string_view name;
};

// Those of the kernel proper, in order of address.
std::vector<KallsymsLine> core_symbols(std::string_view kallsyms) {
  std::vector<KallsymsLine> symbols;
  for (const std::string_view line : split(kallsyms, '\n')) {
    const std::size_t space = line.find(' ');
    if (space == std::string_view::npos || space + 3 >= line.size() || line.back() == ']') continue;
    const std::uint64_t address = parse_unsigned(line.substr(0, space), 16).value_or(0);
    if (address != 0) symbols.push_back({address, line.substr(space + 3)});
  }
  std::stable_sort(symbols.begin(), symbols.end(),
                   [](const auto& a, const auto& b) { return a.address < b.address; });
  return symbols;
}

KernelLocks::Range between(const std::vector<KallsymsLine>& symbols, std::string_view first,
                           std::string_view last) {
  KernelLocks::Range range;
  for (const KallsymsLine& symbol : symbols) {
    if (symbol.name == first) range.begin = symbol.address;
    if (symbol.name == last) range.end = symbol.address;
  }
  return range.begin != 0 && range.end != 0 ? range : KernelLocks::Range{};
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool is_tracing_function(std::string_view name) {
  return starts_with_any(name, {"bpf_trace_run", "bpf_trace_contention", "traceiter_contention",
                                "trace_contention", "bpf_get_stack"});
}

// These two are for what some kernels leave outside their sections for such code.
bool is_spinning_function(std::string_view name) {
  return starts_with_any(name, {"queued_", "pv_queued_", "native_queued_", "resilient_queued_",
                                "do_raw_", "raw_spin_rq_lock"});
}

bool is_sleeping_function(std::string_view name) {
  return starts_with_any(name, {"rwsem_", "mutex_lock", "percpu_down_", "percpu_rwsem_",
                                "rt_mutex_slowlock", "rwbase_"});
}

std::string_view lock_class(std::uint32_t flags) {
  const bool read = (flags & bpf::kLockRead) != 0;
  const bool write = (flags & bpf::kLockWrite) != 0;
  if ((flags & bpf::kLockMutex) != 0) return "mutex";
  if ((flags & bpf::kLockPerCpu) != 0) return read ? "percpu-rwsem, read" : "percpu-rwsem, write";
  if ((flags & (bpf::kLockSpins | bpf::kLockRealTime)) != 0) {
    if (read || write) return read ? "rwlock, read" : "rwlock, write";
    return (flags & bpf::kLockSpins) != 0 ? "spinlock" : "rt-mutex";
  }
  if (read || write) return read ? "rwsem, read" : "rwsem, write";
  return "semaphore";
}

}  // namespace

KernelLocks::KernelLocks(std::string_view kallsyms) {
  const std::vector<KallsymsLine> symbols = core_symbols(kallsyms);
  text_ = between(symbols, "_stext", "_etext");
  data_ = between(symbols, "_sdata", "_end");
  spinning_ = {between(symbols, "__lock_text_start", "__lock_text_end")};
  sleeping_ = {between(symbols, "__sched_text_start", "__sched_text_end")};
  for (std::size_t i = 0; i + 1 < symbols.size(); ++i) {
    const KallsymsLine& symbol = symbols[i];
    if (data_.holds(symbol.address)) {
      // Of two names for one place, the other marks the start of a section.
      std::string& name = variables_[symbol.address];
      if (name.empty() || name.starts_with('_')) name = symbol.name;
      continue;
    }
    std::vector<Range>* ranges = is_tracing_function(symbol.name)    ? &tracing_
                                 : is_spinning_function(symbol.name) ? &spinning_
                                 : is_sleeping_function(symbol.name) ? &sleeping_
                                                                     : nullptr;
    if (ranges == nullptr) continue;
    std::size_t next = i + 1;
    while (next + 1 < symbols.size() && symbols[next].address == symbol.address) ++next;
    ranges->push_back({symbol.address, symbols[next].address});
  }
}

std::string KernelLocks::name(std::uint64_t subject, std::uint32_t flags) const {
  const std::string_view kind = lock_class(flags);
  if (subject == bpf::kMmapLock) return fmt::format("mmap_lock ({})", kind);
  if (subject == bpf::kSignalLock) return fmt::format("siglock ({})", kind);
  auto variable = variables_.upper_bound(subject);
  if (!data_.holds(subject) || variable == variables_.begin()) return std::string(kind);
  --variable;
  const std::uint64_t offset = subject - variable->first;
  if (offset == 0) return fmt::format("{} ({})", variable->second, kind);
  return fmt::format("{}+{:#x} ({})", variable->second, offset, kind);
}

std::span<const std::uint64_t> KernelLocks::from_caller(std::span<const std::uint64_t> frames,
                                                        std::uint32_t flags) const {
  frames = frames.first(std::find(frames.begin(), frames.end(), 0) - frames.begin());
  if (frames.empty() || !knows_code()) return frames;
  const auto top_is_in = [&](const std::vector<Range>& ranges) {
    return std::any_of(ranges.begin(), ranges.end(),
                       [&](Range range) { return range.holds(frames.front() - 1); });
  };
  // Our BPF program lies outside the kernel's text.
  while (frames.size() > 1 && (!text_.holds(frames.front()) || top_is_in(tracing_))) {
    frames = frames.subspan(1);
  }
  const bool spins = (flags & (bpf::kLockSpins | bpf::kLockMutex)) == bpf::kLockSpins;
  while (frames.size() > 1 && top_is_in(spins ? spinning_ : sleeping_)) frames = frames.subspan(1);
  return frames;
}

}  // namespace oprof
