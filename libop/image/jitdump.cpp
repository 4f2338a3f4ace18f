#include "libop/image/jitdump.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "libop/cfi/call_frames.h"
#include "libop/cfi/code_scanner.h"
#include "libop/cfi/frame_edge.h"
#include "libop/image/jitdump_records.h"

namespace oprof {
namespace {

constexpr std::uint64_t kUsesCycleCounter = 1;
constexpr std::size_t kLargestDetail = 64 << 10;  // Of a function's code, lines or rules.

static_assert(sizeof(JitDumpHeader) == kJitDumpHeaderSize);

// V8 calls a function "KIND:NAME FILE:LINE:COLUMN". Empty for any other name.
std::string_view file_in_v8_name(std::string_view name) {
  for (int numbers = 0; numbers < 2; ++numbers) {
    const std::size_t colon = name.find_last_not_of("0123456789");
    if (colon == name.npos || name[colon] != ':' || colon + 1 == name.size()) return {};
    name = name.substr(0, colon);
  }
  return name.substr(name.find(' ') + 1);
}

// V8, LLVM and Dart add the size of an ELF header to each line's address. LLVM has no mark, but its
// first line is at the function's start.
std::uint64_t shift_of_lines(std::uint32_t mark, std::uint64_t first_offset) {
  constexpr std::uint64_t kElfHeader = 64;
  const bool shifts = mark == kMarkOfV8 || (mark != kMarkOfOpagent && first_offset == kElfHeader);
  return shifts ? kElfHeader : 0;
}

// Each line is an address, its number, a column, and a file.
void read_dumped_lines(ByteReader record, const JitDumpLoad& load, std::uint32_t mark,
                       std::string_view name, JitDetails& details) {
  if (record.read<std::uint64_t>() != load.address) return;
  auto count = record.read<std::uint64_t>();
  const std::uint64_t start =
      load.address + shift_of_lines(mark, ByteReader(record).read<std::uint64_t>() - load.address);
  std::string_view own_file = mark == kMarkOfV8 ? file_in_v8_name(name) : "";
  // Node.js 20 writes freed memory in place of the file, so there only its length can be used.
  const bool all_own =
      !own_file.empty() && record.remaining() - count * (16 + own_file.size() + 1) < 8;
  for (std::string_view file; count > 0; --count) {
    // Erlang's first line begins before its function.
    const std::uint64_t offset = std::max(record.read<std::uint64_t>(), start) - start;
    const auto line = record.read<std::uint32_t>();
    record.skip(4);
    if (all_own) record.skip(own_file.size() + 1);
    if (const std::string_view told = all_own ? own_file : record.c_string(); told != "\xff")
      file = told;
    if (!record.ok()) break;
    if (own_file.empty()) own_file = file;
    if (offset >= load.size) continue;
    details.lines.push_back({static_cast<std::uint32_t>(offset), file == own_file ? line : 0});
  }
  if (!details.lines.empty()) details.file = own_file.substr(0, kLongestJitName);
  std::ranges::stable_sort(details.lines, {}, &JitLine::address);
}

// An .eh_frame of one entry, and its .eh_frame_hdr, in either order. The addresses in them are for
// a file that perf would make, so the entry is taken to start with the function.
std::vector<RuleRow> read_dumped_rules(ByteReader record, const Architecture& cpu) {
  const auto size = record.read<std::uint64_t>();
  const auto header_size = record.read<std::uint64_t>();
  record.skip(8);
  const Bytes both = record.take(size);
  if (header_size >= both.size()) return {};
  const bool header_is_first = both[0] == std::byte{1};  // Its version, and no length of an entry.
  const CallFrames frames({both.subspan(header_is_first ? header_size : 0, size - header_size),
                           0x40000000, false, cpu.word_size});
  if (frames.entries().empty()) return {};
  const Fde& entry = frames.entries().front();
  std::vector<RuleRow> rows;
  frames.rows_of(entry, cpu, rows);
  rows.push_back({entry.code.end});
  for (RuleRow& row : rows) row.address -= entry.code.start;
  return rows;
}

class JitDumpReader {
 public:
  JitDumpReader(const JitDumpHeader& file, Bytes piece, std::uint64_t from)
      : file_(file),
        cpu_(architecture_of(static_cast<std::uint16_t>(file.machine))),
        piece_(piece),
        from_(from),
        found_{.next = from != 0 ? from : file.size,
               .machine = static_cast<std::uint16_t>(file.machine)} {}

  JitEntries read() && {
    for (std::uint64_t at = found_.next; at - from_ + sizeof(JitDumpRecord) <= piece_.size();) {
      const Bytes rest = piece_.subspan(at - from_);
      const auto record = ByteReader(rest).read<JitDumpRecord>();
      if (record.size < sizeof record) {
        found_.next = JitEntries::kMalformed;
        break;
      }
      const std::size_t needed = needed_of(record);
      if (rest.size() < needed) break;
      take(record, rest.first(needed).subspan(sizeof record));
      at += record.size;
      // What describes a function is read again with the piece that has that function.
      if (at - found_.next > 3 * kLargestDetail) lines_ = rules_ = {};
      if (lines_.empty() && rules_.empty()) found_.next = at;
    }
    found_.keeps_frame_pointers = 2 * with_frame_pointer_ > described_.size();
    if (!found_.keeps_frame_pointers && cpu_ != nullptr) scan_code();
    return std::move(found_);
  }

 private:
  static std::size_t needed_of(const JitDumpRecord& record) {
    const bool is_small = record.size <= kLargestDetail;
    if (record.kind == kDebugInfo || record.kind == kUnwindingInfo) {
      return is_small ? record.size : sizeof record;
    }
    if (record.kind != kCodeLoad && record.kind != kCodeMove) return sizeof record;
    return is_small ? record.size : sizeof record + sizeof(JitDumpLoad) + kLongestJitName;
  }

  void take(const JitDumpRecord& record, Bytes body) {
    // Some runtimes stamp records with the time of day. No machine has been up for this long.
    constexpr auto kLongestUptime = static_cast<std::uint64_t>(kDay) * 365 * 30;
    const bool dated = (file_.flags & kUsesCycleCounter) == 0 && record.time <= kLongestUptime;
    const Nanoseconds time = dated ? static_cast<Nanoseconds>(record.time) : 0;
    ByteReader reader(body);
    if (record.kind == kDebugInfo) lines_ = body;
    if (record.kind == kUnwindingInfo) rules_ = body;
    if (record.kind == kCodeLoad) take_load(reader, time);
    if (record.kind == kCodeMove) {
      const auto move = reader.read<JitDumpMove>();
      if (reader.ok()) found_.entries.push_back({{move.to, move.size, {}, time}, move.from});
    }
    if (record.kind == kCodeLoad || record.kind == kCodeMove) lines_ = rules_ = {};
  }

  void take_load(ByteReader body, Nanoseconds time) {
    const auto load = body.read<JitDumpLoad>();
    const std::string_view rest = text_of(body.take(body.remaining()));
    const std::string_view name = rest.substr(0, rest.find('\0'));
    if (name.empty()) return;
    auto details = std::make_shared<JitDetails>();
    if (rest.size() - name.size() > load.size)
      details->code = rest.substr(name.size() + 1, load.size);
    read_dumped_lines(ByteReader(lines_), load, file_.padding, name, *details);
    if (cpu_ != nullptr) details->rules = read_dumped_rules(ByteReader(rules_), *cpu_);
    if (cpu_ != nullptr && !details->code.empty()) {
      with_frame_pointer_ += makes_frame_pointer(bytes_of(details->code), *cpu_) ? 1 : 0;
      described_.push_back(details.get());
    }
    found_.entries.push_back({{.start = load.address,
                               .size = load.size,
                               .name = std::string(name.substr(0, kLongestJitName)),
                               .since = time,
                               .details = std::move(details)}});
  }

  // A compiler that keeps no frame pointers is taken to make ordinary functions.
  void scan_code() {
    for (JitDetails* details : described_) {
      std::size_t budget = 4 * details->code.size();
      if (!details->rules.empty()) continue;
      details->rules = scan_functions({0, bytes_of(details->code)}, {0}, *cpu_, budget);
    }
  }

  JitDumpHeader file_;
  const Architecture* cpu_;
  Bytes piece_;
  std::uint64_t from_;
  JitEntries found_;
  Bytes lines_;  // These two are of the next function.
  Bytes rules_;
  std::vector<JitDetails*> described_;  // Those with code.
  std::size_t with_frame_pointer_ = 0;
};

}  // namespace

JitEntries read_jitdump(Bytes header, Bytes piece, std::uint64_t from) {
  if (header.size() < sizeof(JitDumpHeader)) return {};
  const auto file = ByteReader(header).read<JitDumpHeader>();
  if (file.magic != kJitDumpMagic || file.size < sizeof file) {
    return {.next = JitEntries::kMalformed};
  }
  return JitDumpReader(file, piece, from).read();
}

}  // namespace oprof
