#include "libop/image/jit_symbols.h"

#include <algorithm>
#include <optional>
#include <span>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::uint64_t kLargestJitCode = 256 << 20;
constexpr std::size_t kMostLiveBytes = 64 << 20;
constexpr std::size_t kMostDetailBytes = 32 << 20;
constexpr std::size_t kMostRetired = 4096;

std::size_t footprint(const JitSymbol& symbol) { return symbol.name.size() + 128; }

std::size_t detail_bytes(const JitSymbol& symbol) {
  const JitDetails* details = symbol.details.get();
  if (details == nullptr) return 0;
  return sizeof *details + details->code.size() + details->file.size() +
         std::span(details->lines).size_bytes() + std::span(details->rules).size_bytes();
}

// The last row at or before the offset, or null.
template <typename Row>
const Row* jit_row_at(const std::vector<Row>& rows, std::uint64_t offset) {
  const auto after = std::ranges::upper_bound(rows, offset, {}, &Row::address);
  return after != rows.begin() ? &after[-1] : nullptr;
}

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

}  // namespace

std::uint32_t JitSymbol::line_at(std::uint64_t address) const {
  const JitLine* row = details ? jit_row_at(details->lines, address - start) : nullptr;
  return row != nullptr ? row->line : 0;
}

const Rule* JitSymbol::rule_at(std::uint64_t address) const {
  const RuleRow* row = details ? jit_row_at(details->rules, address - start) : nullptr;
  return row != nullptr && row->rule.kind != Rule::Kind::kUnknown ? &row->rule : nullptr;
}

void JitSymbols::add(JitSymbol symbol) {
  const std::uint64_t end = symbol.start + symbol.size;
  if (symbol.size == 0 || symbol.size > kLargestJitCode || end < symbol.start) return;
  symbol.listed = symbol.since;
  auto other = live_.lower_bound(symbol.start);
  if (other != live_.end() && other->first == symbol.start && other->second.size == symbol.size &&
      other->second.name == symbol.name && !symbol.details) {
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
  if (detail_bytes_ + detail_bytes(symbol) > kMostDetailBytes) symbol.details.reset();
  detail_bytes_ += detail_bytes(symbol);
  const std::uint64_t start = symbol.start;
  live_.emplace_hint(other, start, std::move(symbol));
}

JitSymbols::Live::iterator JitSymbols::retire(Live::iterator entry, Nanoseconds time) {
  live_bytes_ -= footprint(entry->second);
  detail_bytes_ -= detail_bytes(entry->second);
  if (entry->second.since < time) {
    entry->second.until = time;
    retired_detail_bytes_ += detail_bytes(retired_.emplace_back(std::move(entry->second)));
    while (retired_.size() > kMostRetired || retired_detail_bytes_ > kMostDetailBytes) {
      retired_detail_bytes_ -= detail_bytes(retired_.front());
      retired_.pop_front();
    }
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
    entry.symbol.details = old->second.details;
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

}  // namespace oprof
