#include "libop/image/jit_symbols.h"

#include <algorithm>
#include <optional>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kLongestJitName = 4096;
constexpr std::uint64_t kLargestJitCode = 256 << 20;
constexpr std::size_t kMostLiveBytes = 64 << 20;
constexpr std::size_t kMostRetired = 4096;

constexpr std::uint32_t kJitDumpMagic = 0x4a695444;
constexpr std::uint64_t kUsesCycleCounter = 1;
constexpr std::uint32_t kCodeLoad = 0;
constexpr std::uint32_t kCodeMove = 1;

struct JitDumpHeader {
  std::uint32_t magic, version, size, machine, padding, pid;
  std::uint64_t time, flags;
};
static_assert(sizeof(JitDumpHeader) == kJitDumpHeaderSize);
struct JitDumpRecord {
  std::uint32_t kind, size;
  std::uint64_t time;
};
struct JitDumpLoad {  // The name and the code follow.
  std::uint32_t pid, tid;
  std::uint64_t mapping, address, size, index;
};
struct JitDumpMove {
  std::uint32_t pid, tid;
  std::uint64_t mapping, from, to, size, index;
};

std::size_t footprint(const JitSymbol& symbol) { return symbol.name.size() + 128; }

std::optional<std::uint64_t> take_hex_field(std::string_view& line) {
  std::string_view field = line.substr(0, line.find_first_of(" \t"));
  line = trim(line.substr(field.size()));
  if (field.starts_with("0x")) field.remove_prefix(2);
  return parse_unsigned(field, 16);
}

void add_map_line(std::string_view line, std::vector<JitEntry>& entries) {
  if (line.find('\0') != std::string_view::npos) return;
  line = trim(line);
  const std::optional<std::uint64_t> start = take_hex_field(line);
  const std::optional<std::uint64_t> size = take_hex_field(line);
  if (start && size && !line.empty()) {
    entries.push_back({{*start, *size, std::string(line.substr(0, kLongestJitName))}});
  }
}

void add_dump_record(std::uint32_t kind, ByteReader body, Nanoseconds time,
                     std::vector<JitEntry>& entries) {
  if (kind == kCodeMove) {
    const auto move = body.read<JitDumpMove>();
    if (body.ok()) entries.push_back({{move.to, move.size, {}, time}, move.from});
    return;
  }
  const auto load = body.read<JitDumpLoad>();
  std::string_view name = text_of(body.take(body.remaining()));
  name = name.substr(0, name.find('\0'));
  if (!name.empty()) entries.push_back({{load.address, load.size, std::string(name), time}});
}

}  // namespace

void JitSymbols::add(JitSymbol symbol) {
  const std::uint64_t end = symbol.start + symbol.size;
  if (symbol.size == 0 || symbol.size > kLargestJitCode || end < symbol.start) return;
  symbol.listed = symbol.since;
  auto other = live_.lower_bound(symbol.start);
  if (other != live_.end() && other->first == symbol.start && other->second.size == symbol.size &&
      other->second.name == symbol.name) {
    other->second.listed = symbol.listed;
    return;
  }
  if (other != live_.begin()) {
    const JitSymbol& before = std::prev(other)->second;
    if (symbol.start - before.start < before.size) --other;
  }
  while (other != live_.end() && other->first < end) other = retire(other, symbol.since);
  // Past the limit new code goes unnamed, but it has still ended the names that it replaced.
  if (live_bytes_ + footprint(symbol) > kMostLiveBytes) return;
  live_bytes_ += footprint(symbol);
  const std::uint64_t start = symbol.start;
  live_.emplace_hint(other, start, std::move(symbol));
}

JitSymbols::Live::iterator JitSymbols::retire(Live::iterator entry, Nanoseconds time) {
  live_bytes_ -= footprint(entry->second);
  if (entry->second.since < time) {
    entry->second.until = time;
    if (retired_.size() == kMostRetired) retired_.pop_front();
    retired_.push_back(std::move(entry->second));
  }
  return live_.erase(entry);
}

void JitSymbols::end_all(Nanoseconds time) {
  while (!live_.empty()) retire(live_.begin(), time);
}

void JitSymbols::apply(JitEntry entry, Nanoseconds written_after) {
  if (entry.symbol.since == 0) entry.symbol.since = written_after;
  if (entry.moved_from) {
    const auto old = live_.find(*entry.moved_from);
    if (old == live_.end()) return;
    entry.symbol.name = old->second.name;
    retire(old, entry.symbol.since);
  }
  add(std::move(entry.symbol));
}

const JitSymbol* JitSymbols::find(std::uint64_t address, Nanoseconds time) const {
  const auto holds = [&](const JitSymbol& symbol) { return address - symbol.start < symbol.size; };
  const JitSymbol* best = nullptr;
  if (const auto after = live_.upper_bound(address); after != live_.begin()) {
    if (const JitSymbol& last = std::prev(after)->second; holds(last)) best = &last;
  }
  if (best != nullptr && best->since <= time) return best;
  for (auto old = retired_.rbegin(); old != retired_.rend() && old->until > time; ++old) {
    if (holds(*old)) best = &*old;
  }
  return best;
}

JitEntries read_perf_map(std::string_view piece, std::uint64_t from) {
  const std::string_view lines = piece.substr(0, piece.rfind('\n') + 1);
  JitEntries found{.next = from + lines.size()};
  // HotSpot alone writes both numbers with "0x" and 16 digits.
  found.is_jvm_map = piece.size() > 21 && piece.starts_with("0x") && piece.substr(18, 3) == " 0x";
  for (const std::string_view line : split(lines, '\n')) add_map_line(line, found.entries);
  return found;
}

JitEntries read_jitdump(Bytes header, Bytes piece, std::uint64_t from) {
  // Some runtimes stamp records with the time of day. No machine has been up for this long.
  constexpr auto kLongestUptime = static_cast<std::uint64_t>(kDay) * 365 * 30;
  if (header.size() < sizeof(JitDumpHeader)) return {};
  const auto file = ByteReader(header).read<JitDumpHeader>();
  if (file.magic != kJitDumpMagic || file.size < sizeof file) {
    return {.next = JitEntries::kMalformed};
  }
  JitEntries found{.next = from != 0 ? from : file.size};
  while (found.next - from + sizeof(JitDumpRecord) <= piece.size()) {
    const Bytes rest = piece.subspan(found.next - from);
    const auto record = ByteReader(rest).read<JitDumpRecord>();
    if (record.size < sizeof record) return {std::move(found.entries), JitEntries::kMalformed};
    if (record.kind == kCodeLoad || record.kind == kCodeMove) {
      const std::size_t needed =
          std::min<std::size_t>(record.size, sizeof record + sizeof(JitDumpLoad) + kLongestJitName);
      if (rest.size() < needed) break;
      const bool dated = (file.flags & kUsesCycleCounter) == 0 && record.time <= kLongestUptime;
      add_dump_record(record.kind, ByteReader(rest.first(needed).subspan(sizeof record)),
                      dated ? static_cast<Nanoseconds>(record.time) : 0, found.entries);
    }
    found.next += record.size;
  }
  return found;
}

}  // namespace oprof
