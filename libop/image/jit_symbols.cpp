#include "libop/image/jit_symbols.h"

#include <algorithm>
#include <optional>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kLongestJitName = 4096;
constexpr std::size_t kLongestMapLine = 64 << 10;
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

void add_map_line(std::string_view line, JitSink& symbols, Nanoseconds since) {
  if (line.find('\0') != std::string_view::npos) return;
  line = trim(line);
  const std::optional<std::uint64_t> start = take_hex_field(line);
  const std::optional<std::uint64_t> size = take_hex_field(line);
  if (start && size && !line.empty()) {
    symbols.add({*start, *size, std::string(line.substr(0, kLongestJitName)), since});
  }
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

void JitSymbols::move(std::uint64_t from, std::uint64_t to, std::uint64_t size, Nanoseconds time) {
  const auto entry = live_.find(from);
  if (entry == live_.end()) return;
  JitSymbol moved{to, size, entry->second.name, time};
  retire(entry, time);
  add(std::move(moved));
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

void PerfMapReader::feed(Bytes more, JitSink& symbols, Nanoseconds written_after) {
  for (std::string_view text = text_of(more); !text.empty();) {
    const std::size_t end = text.find('\n');
    partial_.append(text.substr(0, std::min(end, kLongestMapLine - partial_.size())));
    if (end == std::string_view::npos) break;
    add_map_line(partial_, symbols, written_after);
    partial_.clear();
    text.remove_prefix(end + 1);
  }
}

void JitDumpReader::feed(Bytes more, JitSink& symbols, Nanoseconds written_after) {
  if (malformed_) return;
  const std::size_t skipped = std::min<std::uint64_t>(to_skip_, more.size());
  to_skip_ -= skipped;
  partial_.append(text_of(more.subspan(skipped)));
  Bytes rest = bytes_of(partial_);
  while (!malformed_ && !rest.empty()) {
    const std::uint64_t length =
        seen_header_ ? read_record(rest, symbols, written_after) : read_header(rest);
    if (length == 0) break;
    next_entry_ += length;
    const std::size_t here = std::min<std::uint64_t>(length, rest.size());
    to_skip_ = length - here;
    rest = rest.subspan(here);
  }
  partial_ = malformed_ ? std::string() : std::string(text_of(rest));
}

void JitDumpReader::resume(Bytes header, std::uint64_t next_entry) {
  static_assert(sizeof(JitDumpHeader) == kHeaderSize);
  if (read_header(header) == 0) malformed_ = true;
  next_entry_ = next_entry;
}

std::uint64_t JitDumpReader::read_header(Bytes bytes) {
  ByteReader reader(bytes);
  const auto header = reader.read<JitDumpHeader>();
  if (!reader.ok()) return 0;
  malformed_ = header.magic != kJitDumpMagic || header.size < sizeof header;
  own_clock_ = (header.flags & kUsesCycleCounter) != 0;
  seen_header_ = true;
  return header.size;
}

std::uint64_t JitDumpReader::read_record(Bytes bytes, JitSink& symbols, Nanoseconds written_after) {
  // Some runtimes stamp records with the time of day. No machine has been up for this long.
  constexpr auto kLongestUptime = static_cast<std::uint64_t>(kDay) * 365 * 30;
  const auto record = ByteReader(bytes).read<JitDumpRecord>();
  if (bytes.size() < sizeof record) return 0;
  malformed_ = record.size < sizeof record;
  if (malformed_ || (record.kind != kCodeLoad && record.kind != kCodeMove)) return record.size;

  const std::size_t needed =
      std::min<std::size_t>(record.size, sizeof record + sizeof(JitDumpLoad) + kLongestJitName);
  if (bytes.size() < needed) return 0;
  ByteReader body(bytes.subspan(sizeof record, needed - sizeof record));
  const Nanoseconds time = own_clock_ || record.time > kLongestUptime
                               ? written_after
                               : static_cast<Nanoseconds>(record.time);
  if (record.kind == kCodeMove) {
    const auto move = body.read<JitDumpMove>();
    if (body.ok()) symbols.move(move.from, move.to, move.size, time);
  } else {
    const auto load = body.read<JitDumpLoad>();
    std::string_view name = text_of(body.take(body.remaining()));
    name = name.substr(0, name.find('\0'));
    if (!name.empty()) symbols.add({load.address, load.size, std::string(name), time});
  }
  return record.size;
}

}  // namespace oprof
