#include "libop/image/kernel_symbols.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::uint64_t kKernelPage = 4096;
// No function is this long: the next symbol must lie in another region of memory.
constexpr std::uint64_t kLongestKernelFunction = 1 << 20;
// The rank of a symbol that only says where the function before it ends.
constexpr std::uint8_t kBoundary = 255;

// Says how many digits it read. std::from_chars() took a third of the time for the whole file.
std::size_t read_hex(std::string_view text, std::uint64_t& value) {
  const std::size_t digits = text.size() > 16 && text[16] == ' ' ? 16 : text.find(' ');
  if (digits > 16) return 0;
  for (const char digit : text.substr(0, digits))
    value = value << 4 | ((digit & 0xf) + 9 * (digit >> 6 & 1));
  return digits;
}

bool ends_text(std::string_view name) {
  return name == "_etext" || name == "_einittext" || name == "__inittext_end";
}

// Linker scripts mark regions with symbols, which share their address with a real function.
bool marks_region(std::string_view name) {
  return name == "_text" || name == "_stext" || name == "_sinittext" ||
         name.ends_with("text_start") || name.ends_with("text_end") ||
         name.starts_with("__start_") || name.starts_with("__end_") ||
         name.ends_with("_thunk_start") || name.ends_with("_thunk_end");
}

std::uint8_t kernel_alias_rank(char type, std::string_view name) {
  const bool code = type == 'T' || type == 't' || type == 'W' || type == 'w';
  if (!code || ends_text(name)) return kBoundary;
  if (marks_region(name)) return 200;
  // A system call without arguments has one body for several entry points.
  if (name.starts_with("__ia32_") || name.starts_with("__do_sys_")) return 100;
  if (name == "init_module" || name == "cleanup_module") return 100;
  return (type == 'T' ? 0 : 8) + std::min<std::size_t>(name.find_first_not_of('_'), 7);
}

}  // namespace

std::vector<KernelModule> parse_modules(std::string_view text) {
  std::vector<KernelModule> modules;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() < 6) continue;
    const std::optional<std::uint64_t> size = parse_unsigned(words[1]);
    const std::optional<std::uint64_t> address = parse_unsigned(words[5]);
    if (size && address) modules.push_back({std::string(words[0]), *address, *size});
  }
  return modules;
}

KernelSymbols::KernelSymbols(std::string_view text, const std::vector<KernelModule>& modules) {
  add_line(add_lines(text));
  sort_and_measure(modules);
}

KernelSymbols KernelSymbols::read(int fd, const std::vector<KernelModule>& modules,
                                  std::uint64_t skipped_start, std::uint64_t skipped_end) {
  constexpr std::size_t kUsualMostSymbols = 400'000;  // Room that stays unused costs no page.
  KernelSymbols symbols;
  symbols.skipped_start_ = skipped_start;
  symbols.skipped_end_ = skipped_end;
  symbols.entries_.reserve(kUsualMostSymbols);
  symbols.names_.reserve(kUsualMostSymbols * 32);
  std::array<char, 16 << 10> block{};
  std::size_t held = 0;
  for (ssize_t got = 0; (got = ::read(fd, block.data() + held, block.size() - held)) > 0;) {
    const std::string_view rest = symbols.add_lines({block.data(), held + got});
    std::memmove(block.data(), rest.data(), held = rest.size());
  }
  symbols.sort_and_measure(modules);
  return symbols;
}

std::string_view KernelSymbols::add_lines(std::string_view text) {
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    if (names_.size() < std::numeric_limits<std::int32_t>::max()) add_line(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  return text;
}

// "ffffffffc0a01000 t name\t[module]"
void KernelSymbols::add_line(std::string_view line) {
  Entry entry;
  const std::size_t digits = read_hex(line, entry.start);
  line.remove_prefix(digits);
  if (digits == 0 || line.size() < 4 || line[1] == 'A' || line[1] == 'a') return;
  if (entry.start == 0) {
    addresses_hidden_ = true;
    return;
  }
  if (skipped_start_ <= entry.start && entry.start < skipped_end_) return;
  const std::string_view name =
      line.substr(3, line.back() == ']' ? line.find('\t', 3) - 3 : line.size());
  if (line[3] == '$' || (line[3] == '.' && name.starts_with(".L"))) return;
  if (const std::string_view rest = line.substr(3 + name.size()); rest.size() > 3) {
    const std::string_view module = rest.substr(2, rest.find(']') - 2);
    if (owners_.back() != module) {
      if (owners_.size() > std::numeric_limits<std::uint16_t>::max()) return;
      owners_.emplace_back(module);
    }
    entry.owner = owners_.size() - 1;
  } else if (name == "_text" || (name == "_stext" && text_start_ == 0)) {
    text_start_ = entry.start;
  } else if (name == "_etext") {
    text_end_ = entry.start;
  }
  entry.rank = kernel_alias_rank(line[1], name);
  if (entry.rank != kBoundary) {
    entry.name = names_.size();
    names_.insert(names_.end(), name.begin(), name.end());
    names_.push_back('\0');
  }
  entries_.push_back(entry);
}

void KernelSymbols::sort_and_measure(const std::vector<KernelModule>& modules) {
  addresses_hidden_ = addresses_hidden_ && entries_.empty();
  // The kernel's own symbols, which are most of them, come sorted.
  const auto by_start = [](const Entry& a, const Entry& b) { return a.start < b.start; };
  const auto unsorted = std::is_sorted_until(entries_.begin(), entries_.end(), by_start);
  std::stable_sort(unsorted, entries_.end(), by_start);
  std::inplace_merge(entries_.begin(), unsorted, entries_.end(), by_start);

  const auto last_size = [&](const Entry& entry) {
    for (const KernelModule& module : modules) {
      const std::uint64_t offset = entry.start - module.address;
      if (offset < module.size && module.name == owners_[entry.owner]) return module.size - offset;
    }
    return kKernelPage - entry.start % kKernelPage;
  };
  for (auto first = entries_.begin(); first != entries_.end();) {
    const auto next = std::find_if(first, entries_.end(),
                                   [&](const Entry& entry) { return entry.start != first->start; });
    const std::uint64_t gap = next == entries_.end() ? ~0ULL : next->start - first->start;
    const bool followed = gap <= kLongestKernelFunction && next->owner == first->owner;
    const std::uint64_t size =
        followed ? gap : std::min({gap, last_size(*first), kLongestKernelFunction});
    // The best alias goes last, where find() lands.
    std::iter_swap(next - 1, std::min_element(first, next, [](const Entry& a, const Entry& b) {
                     return a.rank < b.rank;
                   }));
    for (; first != next; ++first) first->size = size;
  }
  std::erase_if(entries_, [](const Entry& entry) { return entry.rank == kBoundary; });
}

KernelSymbol KernelSymbols::describe(const Entry& entry) const {
  return {entry.start, entry.size, &names_[entry.name], owners_[entry.owner]};
}

std::optional<KernelSymbol> KernelSymbols::find(std::uint64_t address) const {
  auto entry = std::partition_point(entries_.begin(), entries_.end(),
                                    [&](const Entry& each) { return each.start <= address; });
  if (entry == entries_.begin()) return std::nullopt;
  --entry;
  if (address - entry->start >= entry->size) return std::nullopt;
  return describe(*entry);
}

std::vector<KernelSymbol> KernelSymbols::named(std::string_view name) const {
  std::vector<KernelSymbol> found;
  for (const Entry& entry : entries_) {
    if (name == &names_[entry.name]) found.push_back(describe(entry));
  }
  return found;
}

}  // namespace oprof
