#include "daemon/parser/binary_rules.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "daemon/parser/go_rules.h"
#include "daemon/parser/special_frames.h"
#include "libop/cfi/clone_code.h"
#include "libop/cfi/code_scanner.h"
#include "libop/image/plt.h"

namespace oprof {
namespace {

FrameSection find_eh_frame(const ElfFile& binary) {
  const std::uint8_t word = binary.word_size();
  if (const ElfSection* section = binary.section(".eh_frame")) {
    return {binary.content(*section), section->address, false, word};
  }
  const ElfSegment* header = binary.segment_of_type(PT_GNU_EH_FRAME);
  if (header == nullptr) return {};
  const auto address =
      CallFrames::address_in_header({binary.content(*header), header->address, false, word});
  if (!address) return {};
  return {binary.bytes_at(*address), *address, false, word};
}

FrameSection find_debug_frame(const ElfFile& binary, const ElfFile* debug_file,
                              std::string& buffer) {
  for (const ElfFile* file : {&binary, debug_file}) {
    if (const ElfSection* section = file != nullptr ? file->section(".debug_frame") : nullptr) {
      return {file->unpacked(*section, buffer), 0, true, binary.word_size(), file->shift()};
    }
  }
  return {};
}

struct CodeRegion {
  CodeBlock code;
  bool stubs = false;
  bool lazy = false;
};

// Sorted and disjoint.
std::vector<CodeRegion> code_regions(const ElfFile& binary) {
  std::vector<CodeRegion> found;
  for (const ElfSection& section : binary.sections()) {
    if (!section.is_code()) continue;
    // In a static program, .plt holds only the stubs of IFUNCs.
    const bool lazy = section.name == ".plt" && binary.segment_of_type(PT_DYNAMIC) != nullptr;
    found.push_back({{section.address, binary.content(section)}, is_plt_section(section), lazy});
  }
  if (found.empty()) {
    for (const ElfSegment& segment : binary.segments()) {
      if (segment.type != PT_LOAD || (segment.flags & PF_X) == 0) continue;
      found.push_back({{segment.address, binary.content(segment)}});
    }
  }
  std::ranges::sort(found, {}, [](const CodeRegion& region) { return region.code.address; });
  std::vector<CodeRegion> regions;
  for (const CodeRegion& region : found) {
    const AddressRange range = region.code.range();
    if (range.end > range.start &&
        (regions.empty() || regions.back().code.range().end <= range.start)) {
      regions.push_back(region);
    }
  }
  return regions;
}

// The C runtime's constructors have neither symbols nor unwind entries, and fault pages in. Sorted.
std::vector<std::uint64_t> constructor_entries(const ElfFile& binary) {
  std::vector<std::uint64_t> entries;
  for (const ElfSection& section : binary.sections()) {
    if (section.name == ".init" || section.name == ".fini") entries.push_back(section.address);
    if (section.type != SHT_INIT_ARRAY && section.type != SHT_FINI_ARRAY) continue;
    entries.push_back(ByteReader(binary.content(section)).word(binary.word_size()));
  }
  std::ranges::sort(entries);
  return entries;
}

class RuleMaker {
 public:
  RuleMaker(const ElfFile& binary, const BinaryFrames& frames, const SymbolTable& symbols,
            const Architecture& cpu, RuleTableBuilder& table)
      : binary_(binary),
        frames_(frames),
        symbols_(symbols),
        cpu_(cpu),
        table_(table),
        constructors_(constructor_entries(binary)),
        special_(find_special_frames(binary, frames, symbols, cpu)) {}

  void add_region(const CodeRegion& region) {
    const AddressRange range = region.code.range();
    const std::vector<Fde>& functions = frames_.functions();
    std::uint64_t done = range.start;
    auto entry = std::ranges::lower_bound(functions, done, {},
                                          [](const Fde& each) { return each.code.start; });
    for (; entry != functions.end() && entry->code.start < range.end; ++entry) {
      const AddressRange* function = &entry->code;
      if ((entry - functions.begin() + 1) % kFunctionsBetweenReleases == 0) binary_.release_pages();
      add_gap(region, {done, function->start});
      frames_.rows_of(*entry, cpu_, rows_);
      const Rule first = rows_.empty() ? Rule{} : rows_[0].rule;
      // A handler returns to a trampoline's first byte, and callers are looked up a byte early.
      if (first.kind == Rule::Kind::kInterrupted && done < function->start) --rows_[0].address;
      if (first.kind == Rule::Kind::kOutermost) mend_clone(region.code, function->start);
      if (first.kind == Rule::Kind::kCall && !is_at_entry(first)) doubt_rows();
      add_rows(function->end);
      done = function->end;
    }
    add_gap(region, {done, range.end});
    rows_ = {{range.end, {.kind = Rule::Kind::kUnusable}}};
    add_rows(range.end + 1);
  }

 private:
  [[nodiscard]] bool is_at_entry(const Rule& rule) const {
    return rule.cfa_register == cpu_.stack_pointer &&
           rule.cfa_offset == (cpu_.has_link_register ? 0 : cpu_.word_size);
  }

  // An entry that starts within a frame may be one rule for a whole interpreter, as LuaJIT's is,
  // and wrong in each of its helpers.
  void doubt_rows() {
    for (RuleRow& row : rows_) {
      if (row.rule.kind == Rule::Kind::kCall) row.rule.kind = Rule::Kind::kInferred;
    }
  }

  // glibc ends the entry of clone() before its system call, and gives the new thread's code, which
  // follows, an entry of its own.
  void mend_clone(const CodeBlock& code, std::uint64_t child) {
    constexpr std::uint64_t kFurthest = 32;
    for (std::uint64_t address = child - kFurthest; address < child; ++address) {
      const std::optional<ScannedInstruction> step = code.decode(address, cpu_);
      if (!step || !step->is_system_call) continue;
      const std::optional<CloneCode> clone = find_clone_code(code, address + step->length, cpu_);
      Rule rule = table_.rule_at(address - 1);
      if (!clone || clone->child.start != child || rule.kind != Rule::Kind::kCall) continue;
      table_.add(address, rule);
      rule.kind = Rule::Kind::kAfterClone;
      table_.add(clone->shared.start, rule);
      return table_.add(clone->shared.end, {.kind = Rule::Kind::kUnusable});
    }
  }

  // Scanning takes much memory for each function, so a whole program without entries goes in parts.
  void add_gap(const CodeRegion& region, AddressRange gap) {
    // Samples wait meanwhile: on Chromium the budget took 1.3 s, and reached 3% of the code.
    const bool is_vast = gap.end - gap.start > kLongestScannedPart &&
                         region.code.bytes.size() > 4 * kLongestScannedPart;
    while (gap.start < gap.end) {
      // A part that is not scanned gets one rule, and its neighbours may be built unalike.
      const std::uint64_t longest =
          budget_ != 0 && !is_vast ? kLongestScannedPart : kLongestUnscannedPart;
      std::uint64_t end = gap.start + std::min(gap.end - gap.start, longest);
      if (end != gap.end) binary_.release_pages();
      if (is_vast && mostly_keeps_frame_pointers(part_of(region, {gap.start, end}), cpu_)) {
        rows_.assign(1, {gap.start, {.kind = Rule::Kind::kUnknown}});
        add_rows(end);
        gap.start = end;
        continue;
      }
      std::vector<std::uint64_t> entries =
          symbols_.entry_points({gap.start, end}, kMostScannedAtOnce);
      if (entries.size() == kMostScannedAtOnce) {
        end = entries.back();
        entries.pop_back();
        binary_.release_pages();
      }
      entries.insert(entries.end(), std::ranges::lower_bound(constructors_, gap.start),
                     std::ranges::lower_bound(constructors_, end));
      scan_gap(region, {std::exchange(gap.start, end), end}, entries, /*may_be_v8s=*/!is_vast);
    }
  }

  static CodeBlock part_of(const CodeRegion& region, AddressRange part) {
    return {part.start, region.code.from(part.start).first(part.end - part.start)};
  }

  void scan_gap(const CodeRegion& region, AddressRange gap,
                const std::vector<std::uint64_t>& entries, bool may_be_v8s) {
    const CodeBlock code = part_of(region, gap);
    // Nearly all gaps only align the next function. Leaving those unread spares faulting the whole
    // text in.
    const bool only_aligns =
        code.bytes.size() < std::min<std::uint64_t>(gap.end & (0 - gap.end), 16);
    if (region.stubs) {
      rows_ = scan_stubs(code, region.lazy && gap.start == region.code.address, cpu_);
    } else if (entries.empty() &&
               (only_aligns || padding_size(code.bytes, cpu_) == code.bytes.size())) {
      rows_.assign(1, {gap.start, {.kind = Rule::Kind::kUnusable}});
    } else {
      rows_ = scan_functions(code, entries, cpu_, budget_);
      if (may_be_v8s && code.bytes.size() > kSmallestV8Builtins && has_v8())
        follow_frame_pointers();
    }
    add_rows(gap.end);
  }

  // By the name of a builtin, which even a stripped V8 has among its constants.
  bool has_v8() {
    if (has_v8_) return *has_v8_;
    const ElfSection* constants = binary_.section(".rodata");
    const Bytes bytes = constants != nullptr ? binary_.content(*constants) : Bytes();
    constexpr std::string_view kName = "InterpreterEntryTrampoline";
    has_v8_ =
        !bytes.empty() && memmem(bytes.data(), bytes.size(), kName.data(), kName.size()) != nullptr;
    binary_.release_pages();
    return *has_v8_;
  }

  // V8's builtins are one large gap. They move their return addresses and pop their callees'
  // arguments, so once one has pushed anything but a frame pointer, only that can be trusted.
  void follow_frame_pointers() {
    for (RuleRow& row : rows_) {
      const Rule& rule = row.rule;
      const bool saves_only_frame_pointer =
          rule.cfa_register == cpu_.stack_pointer && rule.cfa_offset == 2 * cpu_.word_size &&
          rule.frame_pointer.where == SavedRegister::Where::kAtCfa;
      if (!is_at_entry(rule) && !saves_only_frame_pointer) row.rule = {};
    }
  }

  // Adds `rows_`, which reach to `end`. Special frames win over them.
  void add_rows(std::uint64_t end) {
    if (next_special_ == special_.size() || special_[next_special_].code.start >= end) {
      for (const RuleRow& row : rows_) {
        if (row.address < end) table_.add(row.address, row.rule);
      }
      return;
    }
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      const std::uint64_t until = index + 1 < rows_.size() ? rows_[index + 1].address : end;
      for (std::uint64_t at = rows_[index].address; at < until;) {
        while (next_special_ < special_.size() && special_[next_special_].code.end <= at) {
          ++next_special_;
        }
        const SpecialFrame* special =
            next_special_ < special_.size() ? &special_[next_special_] : nullptr;
        if (special != nullptr && special->code.holds(at)) {
          table_.add(at, {.kind = special->kind});
          at = special->code.end;
        } else {
          table_.add(at, rows_[index].rule);
          at = special != nullptr ? special->code.start : until;
        }
      }
    }
  }

  static constexpr std::size_t kSmallestV8Builtins = 256 << 10;
  static constexpr std::size_t kMostScannedAtOnce = 1 << 14;
  static constexpr std::uint64_t kLongestScannedPart = 8 << 20;
  static constexpr std::uint64_t kLongestUnscannedPart = 1 << 20;
  static constexpr std::ptrdiff_t kFunctionsBetweenReleases = 1 << 14;

  const ElfFile& binary_;
  const BinaryFrames& frames_;
  const SymbolTable& symbols_;
  const Architecture& cpu_;
  RuleTableBuilder& table_;
  const std::vector<std::uint64_t> constructors_;
  std::vector<SpecialFrame> special_;
  std::optional<bool> has_v8_;  // Once a large gap has raised the question.
  std::size_t next_special_ = 0;
  std::vector<RuleRow> rows_;
  std::size_t budget_ = 2'000'000;  // Instructions: about a second.
};

}  // namespace

BinaryFrames::BinaryFrames(const ElfFile& binary, const ElfFile* debug_file)
    : binary_(binary),
      go_(go_functions(binary)),
      eh_frame_(find_eh_frame(binary), [&] { binary.release_pages(); }),
      // Go's linker makes .debug_frame from its table.
      debug_frame_(go_.empty() ? find_debug_frame(binary, debug_file, unpacked_) : FrameSection{}) {
  std::erase_if(go_, [](const GoFunction& function) { return function.frame_sizes.empty(); });
  functions_ = eh_frame_.take_entries();
  if (go_.empty() && debug_frame_.entries().empty()) return;

  // Of those that start together, Go's stands first, and one of .debug_frame last.
  std::vector<Fde> all;
  all.reserve(go_.size() + functions_.size() + debug_frame_.entries().size());
  for (std::uint32_t at = 0; at < go_.size(); ++at) {
    all.push_back({{go_[at].start, go_[at].start + go_[at].size}, at, kGoTable});
  }
  all.insert(all.end(), functions_.begin(), functions_.end());
  for (const Fde& entry : debug_frame_.take_entries()) {
    all.push_back({entry.code, entry.offset, kDebugFrame});
  }
  std::ranges::stable_sort(all, {}, [](const Fde& entry) { return entry.code.start; });
  functions_.clear();
  for (const Fde& entry : all) {
    if (functions_.empty() || entry.code.start >= functions_.back().code.end) {
      functions_.push_back(entry);
    }
  }
}

const AddressRange* BinaryFrames::function_at(std::uint64_t address) const {
  const auto found = search_.partition_point(
      functions_, [&](const Fde& each) { return each.code.end <= address; });
  return found != functions_.end() && found->code.holds(address) ? &found->code : nullptr;
}

std::optional<FunctionSymbol> BinaryFrames::bounds_at(std::uint64_t address) const {
  const AddressRange* function = function_at(address);
  if (function == nullptr) return std::nullopt;
  return FunctionSymbol{function->start, function->end - function->start, {}};
}

void BinaryFrames::rows_of(const Fde& function, const Architecture& cpu,
                           std::vector<RuleRow>& rows) const {
  if (function.source != kGoTable) {
    return (function.source == kEhFrame ? eh_frame_ : debug_frame_).rows_of(function, cpu, rows);
  }
  const GoFunction& go = go_[function.offset];
  go_function_rules(go, {go.start, ByteReader(binary_.bytes_at(go.start)).take(go.size)}, cpu,
                    rows);
}

void BinaryFrames::drop_named(const SymbolTable& symbols) {
  std::erase_if(functions_,
                [&](const Fde& each) { return symbols.has_sized_symbol_around(each.code); });
  functions_.shrink_to_fit();
}

PackedRules make_rules(const ElfFile& binary, const BinaryFrames& frames,
                       const SymbolTable& symbols) {
  const std::vector<CodeRegion> regions = code_regions(binary);
  const Architecture* cpu = architecture_of(binary.machine());
  std::size_t code_bytes = 0;
  for (const CodeRegion& region : regions) code_bytes += region.code.bytes.size();
  RuleTableBuilder table(regions.empty() ? 0 : regions.front().code.address, code_bytes);
  if (cpu == nullptr || cpu->word_size != binary.word_size()) return {};
  RuleMaker maker(binary, frames, symbols, *cpu, table);
  binary.release_pages();
  for (const CodeRegion& region : regions) maker.add_region(region);
  binary.release_pages();
  return table.pack();
}

}  // namespace oprof
