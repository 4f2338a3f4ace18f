#include "events/code_flow.h"

#include <algorithm>

#include "libop/image/go_table.h"

namespace oprof {
namespace {

using InstructionFlow = ScannedInstruction::Flow;

constexpr std::size_t kMostFollowedRegions = 64;
constexpr int kMostPassedInstructions = 4;
constexpr std::string_view kEndBranch = "\xf3\x0f\x1e";

CallFrames eh_frame_of(const ElfFile& file) {
  const ElfSection* section = file.section(".eh_frame");
  if (section == nullptr) return CallFrames();
  return CallFrames({file.content(*section), section->address, false, file.word_size()});
}

// x86 kernels emulate these, and step over any other instruction with a second trap. In a virtual
// machine that makes 6.2 µs of a probe's 1.
bool is_emulated(std::string_view code, const ScannedInstruction& instruction) {
  const auto opcode = static_cast<std::uint8_t>(code[code[0] == '\x41' ? 1 : 0]);
  return instruction.target || (opcode & 0xf8) == 0x50 || opcode == 0x90;
}

}  // namespace

CodeFlow::CodeFlow(const std::vector<ElfFile>& files)
    : file_(files.front()),
      cpu_(*architecture_of(file_.machine())),
      symbols_(file_, files.size() > 1 ? &files[1] : nullptr),
      frames_(eh_frame_of(file_)),
      stubs_(find_plt_stubs(file_)) {
  for (const NamedSymbol& symbol : defined_symbols(file_)) {
    if (symbol.is_function && !symbol.is_ifunc && !symbol.is_old_version) {
      defined_.emplace(symbol.name, symbol.address);
    }
  }
}

bool CodeFlow::can_probe(std::uint64_t address) const {
  const Bytes code = file_.bytes_at(address);
  if (!decode_instruction(code, cpu_)) return false;
  if (cpu_.has_link_register) {
    const auto word = ByteReader(code).read<std::uint32_t>();
    const bool is_exclusive = (word & 0x3f000000) == 0x08000000;
    const bool is_system = (word & 0xfe000000) == 0xd4000000 && (word & 0xfffff01f) != 0xd503201f;
    const bool is_signed_jump = (word & 0xfe000800) == 0xd6000800;
    return !is_exclusive && !is_system && !is_signed_jump;
  }
  // Kernels refuse LOCK, four segments and traps, and some take a vector instruction for a branch.
  const std::string_view bytes = text_of(code);
  const char first = bytes[bytes.find_first_not_of("\x64\x65\x66\x67\xf2\xf3")];
  return std::string_view("\xf0\x26\x2e\x36\x3e\xcc\xcd\xf4\xc4\xc5\x62").find(first) == bytes.npos;
}

const Fde* CodeFlow::unwind_entry_at(std::uint64_t address) const {
  const std::vector<Fde>& entries = frames_.entries();
  const auto entry = std::ranges::partition_point(
      entries, [address](const Fde& each) { return each.code.end <= address; });
  return entry != entries.end() && entry->code.holds(address) ? &*entry : nullptr;
}

// Else a jump there is that of a switch, and no tail call. Go makes none through pointers.
bool CodeFlow::may_have_no_frame(std::uint64_t address) const {
  const Fde* entry = unwind_entry_at(address);
  if (entry == nullptr) return !is_go_binary(file_);
  std::vector<RuleRow> rows;
  frames_.rows_of(*entry, cpu_, rows);
  Rule rule;
  for (const RuleRow& row : rows) {
    if (row.address <= address) rule = row.rule;
  }
  return rule.cfa_register == cpu_.stack_pointer &&
         rule.cfa_offset == (cpu_.has_link_register ? 0 : cpu_.word_size);
}

// Data among the instructions must get no probe. It shows in bytes that are none, or in a jump to
// the middle of one.
std::optional<CodeFlow::Region> CodeFlow::decode_region(AddressRange code) const {
  Bytes bytes = file_.bytes_at(code.start);
  if (bytes.size() < code.end - code.start) return std::nullopt;
  bytes = bytes.first(code.end - code.start);
  Region region{code};
  std::vector<bool> starts(bytes.size());
  std::optional<std::uint64_t> runs_on_from;
  for (std::uint64_t at = code.start; at < code.end;) {
    const auto instruction = decode_instruction(bytes.subspan(at - code.start), cpu_);
    if (!instruction) return std::nullopt;
    starts[at - code.start] = true;
    const InstructionFlow flow = instruction->flow;
    if (flow == InstructionFlow::kReturn) {
      if (!can_probe(at)) return std::nullopt;
      region.returns.insert(at);
    } else if (flow == InstructionFlow::kCall) {
      region.after_calls.insert(at + instruction->length);
    } else if (instruction->target) {
      region.jumps[at] = at + *instruction->target;
    } else if (flow == InstructionFlow::kJump) {
      region.indirect_jumps.insert(at);
    }
    if (!instruction->is_padding) {
      const bool runs_on = instruction->runs_on() && flow != InstructionFlow::kCall;
      runs_on_from = runs_on ? std::optional(at) : std::nullopt;
    }
    at += instruction->length;
  }
  for (const auto& [from, to] : region.jumps) {
    // The C library jumps past a LOCK prefix.
    const bool skips_lock = code.holds(to - 1) && bytes[to - 1 - code.start] == std::byte{0xf0};
    if (code.holds(to) && !starts[to - code.start] && !skips_lock) return std::nullopt;
  }
  // Assembly may run on into the next function.
  if (runs_on_from) {
    region.jumps[code.end - 1] = code.end + padding_size(file_.bytes_at(code.end), cpu_);
  }
  return region;
}

const CodeFlow::Region* CodeFlow::region_at(std::uint64_t address) {
  const auto unwind_bounds = [this](std::uint64_t at) -> std::optional<FunctionSymbol> {
    const Fde* entry = unwind_entry_at(at);
    if (entry == nullptr) return std::nullopt;
    return FunctionSymbol{entry->code.start, entry->code.end - entry->code.start};
  };
  const std::optional<FunctionSymbol> symbol = symbols_.find(address, unwind_bounds);
  if (!symbol) return nullptr;
  const auto [known, is_new] = regions_.try_emplace(symbol->start);
  std::optional<Region>& region = known->second;
  if (is_new) region = decode_region({symbol->start, symbol->start + symbol->size});
  return region ? &*region : nullptr;
}

// Nothing if it leads out of the file.
std::optional<std::uint64_t> CodeFlow::past_stub(std::uint64_t target) const {
  const auto stub = std::ranges::find(stubs_, target, &PltStub::start);
  if (stub == stubs_.end()) return target;
  const auto own = defined_.find(stub->target);
  return own != defined_.end() ? std::optional(own->second) : std::nullopt;
}

// The first instruction, or one of the next few if that is cheaper or the first takes no probe.
bool CodeFlow::choose_entry(std::uint64_t function, const std::set<std::uint64_t>& targets,
                            bool keep_arguments, CallBounds& bounds) const {
  bool found = false;
  std::uint64_t at = function;
  std::int64_t pushed = 0;
  for (int passed = 0; passed <= kMostPassedInstructions; ++passed) {
    const std::string_view code = text_of(file_.bytes_at(at));
    const auto instruction = decode_instruction(bytes_of(code), cpu_);
    if (!instruction) break;
    const bool is_best = cpu_.has_link_register || is_emulated(code, *instruction) ||
                         instruction->flow == InstructionFlow::kReturn;
    if (can_probe(at) && (is_best || !found)) {
      bounds.entry = at;
      bounds.pushed = static_cast<std::int16_t>(pushed);
      found = true;
      if (is_best) break;
    }
    // A system call or a repeated instruction may take any time.
    const bool is_brief = !instruction->is_system_call && code[0] != '\xf2' && code[0] != '\xf3';
    if (!code.starts_with(kEndBranch) && (!is_brief || keep_arguments)) break;
    const ScannedInstruction::Change change = instruction->stack_pointer;
    pushed -= change.amount;
    at += instruction->length;
    if (instruction->flow != InstructionFlow::kNext || targets.contains(at) || pushed < 0 ||
        pushed > INT16_MAX || change.write > ScannedInstruction::Write::kFromItself) {
      break;
    }
  }
  return found;
}

std::optional<CallBounds> CodeFlow::bounds_of(std::uint64_t function, bool keep_arguments) {
  const Region* own = region_at(function);
  if (own == nullptr) return std::nullopt;
  CallBounds bounds;
  std::vector<const Region*> reached = {own};
  std::set<std::uint64_t> targets;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Region& region = *reached[next];
    bounds.returns.insert(region.returns.begin(), region.returns.end());
    for (const std::uint64_t jump : region.indirect_jumps) {
      if (can_probe(jump) && may_have_no_frame(jump)) bounds.jumps_away.insert(jump);
    }
    for (const auto& [from, to] : region.jumps) {
      targets.insert(to);
      bounds.loops_to_entry |= &region == own && to == function;
      if (region.code.holds(to)) continue;
      const std::optional<std::uint64_t> callee = past_stub(to);
      const Region* other = callee ? region_at(*callee) : nullptr;
      if (std::ranges::count(reached, other) != 0) continue;
      if (other != nullptr && reached.size() < kMostFollowedRegions) {
        reached.push_back(other);
      } else if (from != region.code.end - 1 && can_probe(from)) {
        bounds.jumps_away.insert(from);
      }
    }
  }
  if (!choose_entry(function, targets, keep_arguments, bounds)) return std::nullopt;
  return bounds;
}

std::vector<std::uint64_t> CodeFlow::entries_of(std::string_view name) const {
  std::vector<std::uint64_t> entries;
  const auto [first, last] = defined_.equal_range(name);
  for (auto symbol = first; symbol != last; ++symbol) entries.push_back(symbol->second);
  for (const PltStub& stub : stubs_) {
    if (stub.target == name) entries.push_back(stub.start);
  }
  return entries;
}

// Whatever looks like such a call is checked by decoding the function around it.
std::map<std::uint64_t, std::uint64_t> CodeFlow::return_sites(
    const std::set<std::uint64_t>& callees) {
  std::map<std::uint64_t, std::uint64_t> sites;
  for (const ElfSection& section : file_.sections()) {
    if (callees.empty() || !section.is_code()) continue;
    const Bytes code = file_.content(section);
    for (std::size_t at = 0; at < code.size(); at += cpu_.has_link_register ? 4 : 1) {
      if (!cpu_.has_link_register && code[at] != std::byte{0xe8}) continue;
      const auto call = decode_instruction(code.subspan(at), cpu_);
      if (!call || call->flow != InstructionFlow::kCall || !call->target) continue;
      const std::uint64_t address = section.address + at;
      if (!callees.contains(address + *call->target)) continue;
      const Region* region = region_at(address);
      const std::uint64_t next = address + call->length;
      if (region != nullptr && region->after_calls.contains(next) && region->code.holds(next) &&
          can_probe(next)) {
        sites[next] = address + *call->target;
      }
    }
  }
  return sites;
}

}  // namespace oprof
