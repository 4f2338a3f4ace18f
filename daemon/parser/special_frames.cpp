#include "daemon/parser/special_frames.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "libop/cfi/code_block.h"
#include "libop/cfi/routine_size.h"

namespace oprof {
namespace {

constexpr std::size_t kLongestEntryCode = 4096;
constexpr std::size_t kLargestVdso = 64 << 10;

template <std::size_t kSize>
constexpr std::string_view machine_code(const char (&bytes)[kSize]) {
  return {bytes, kSize - 1};
}

// A stub, known by its first bytes. It is entered by a return, so the byte before it counts too.
struct StubPattern {
  std::uint16_t machine = 0;
  Rule::Kind kind = Rule::Kind::kFiberRoot;
  std::string_view code;
};
constexpr std::array kStubPatterns = {
    // The system call rt_sigreturn.
    StubPattern{EM_X86_64, Rule::Kind::kSignalContext,
                machine_code("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05")},
    StubPattern{EM_AARCH64, Rule::Kind::kSignalContext,
                machine_code("\x68\x11\x80\xd2\x01\x00\x00\xd4")},
    // Where glibc's makecontext has a fiber's function return to.
    StubPattern{EM_X86_64, Rule::Kind::kFiberRoot,
                machine_code("\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff")},
    StubPattern{EM_386, Rule::Kind::kFiberRoot, machine_code("\x8d\x24\x9c\x83\x3c\x24\x00")},
};

// Roots of threads and fibers, in runtimes whose entries do not say so.
constexpr std::array<std::string_view, 4> kRootNames = {"runtime.goexit.abi0", "runtime.goexit",
                                                        "make_fcontext", "__startcontext"};

// Python's greenlets take turns on their thread's stack, so above this lies what others have left.
// The rest of its name differs between releases.
constexpr std::string_view kGreenletRoot = "_ZN8greenlet12UserGreenlet15inner_bootstrap";

constexpr std::string_view kContextMaker = "makecontext";

bool is_special_name(const char* name) {
  const auto is_start = [&](std::string_view special) {
    return name[0] == special[0] && name[1] == special[1] &&
           std::strncmp(name, special.data(), special.size()) == 0;
  };
  return is_start(kContextMaker) || is_start(kGreenletRoot) ||
         std::ranges::any_of(kRootNames, is_start);
}

bool needs_libraries(const ElfFile& binary) { return binary.dynamic_value(DT_NEEDED).has_value(); }

// The function that starts there is called by nothing. Gives its end.
std::uint64_t add_root(const ElfFile& binary, const BinaryFrames& frames, const Architecture& cpu,
                       std::uint64_t start, std::vector<SpecialFrame>& found) {
  const AddressRange* function = frames.function_at(start);
  std::uint64_t end = function != nullptr ? function->end : start;
  if (function == nullptr) {
    Bytes code = binary.bytes_at(start);
    code = code.first(std::min(code.size(), kLongestEntryCode));
    const auto next = std::ranges::upper_bound(frames.functions(), start, {},
                                               [](const Fde& entry) { return entry.code.start; });
    if (next != frames.functions().end() && next->code.start - start < code.size()) {
      code = code.first(next->code.start - start);
    }
    end += routine_size(code, cpu, /*names_local_code=*/false);
  }
  found.push_back({{start, end}, Rule::Kind::kOutermost});
  return end;
}

// Old linkers give a library an entry address too: the start of its text.
void add_entry_stub(const ElfFile& binary, const BinaryFrames& frames, const Architecture& cpu,
                    std::vector<SpecialFrame>& found) {
  const std::uint64_t entry = binary.entry();
  const bool is_program = binary.type() == ET_EXEC || binary.segment_of_type(PT_INTERP) != nullptr;
  if (entry == 0 || (!is_program && needs_libraries(binary))) return;
  // Unlike the loader, the vdso has no data. Its entry, if it has one, is an ordinary function.
  const bool has_data = std::ranges::any_of(binary.segments(), [](const ElfSegment& segment) {
    return segment.type == PT_LOAD && (segment.flags & PF_W) != 0;
  });
  if (!is_program && !has_data) return;

  const std::uint64_t next = add_root(binary, frames, cpu, entry, found);
  // It may only jump to the code that does the work.
  const CodeBlock code{entry, binary.bytes_at(entry)};
  for (std::uint64_t address = entry; address < next;) {
    const std::optional<ScannedInstruction> step = code.decode(address, cpu);
    if (!step || step->flow == ScannedInstruction::Flow::kCall) return;
    const std::uint64_t target = address + static_cast<std::uint64_t>(step->target.value_or(0));
    if (!step->runs_on()) {
      if (target < entry || target >= next) add_root(binary, frames, cpu, target, found);
      return;
    }
    address += step->length;
  }
}

void add_stubs_by_code(const ElfFile& binary, const Architecture& cpu,
                       std::vector<SpecialFrame>& found) {
  const ElfSection* text = binary.section(".text");
  if (text == nullptr) return;
  const std::string_view code = text_of(binary.content(*text));
  for (const StubPattern& pattern : kStubPatterns) {
    if (pattern.machine != binary.machine()) continue;
    const void* match = memmem(code.data(), code.size(), pattern.code.data(), pattern.code.size());
    if (match == nullptr) continue;
    const std::uint64_t address = text->address + (static_cast<const char*>(match) - code.data());
    // With indirect branch tracking, ENDBR64 comes first.
    const bool marked = code.substr(0, address - text->address).ends_with("\xf3\x0f\x1e\xfa");
    const std::uint64_t lead = pattern.kind == Rule::Kind::kFiberRoot && marked ? 5 : 1;
    // A thread in the system call has the address after it, which is the stub's if nothing else's.
    const std::uint64_t end = address + pattern.code.size();
    const bool padded = padding_size(binary.bytes_at(end), cpu) != 0;
    found.push_back({{address - lead, end + (padded ? 1 : 0)}, pattern.kind});
  }
}

}  // namespace

std::vector<SpecialFrame> find_special_frames(const ElfFile& binary, const BinaryFrames& frames,
                                              const SymbolTable& symbols, const Architecture& cpu) {
  std::vector<SpecialFrame> found;
  add_entry_stub(binary, frames, cpu, found);

  // Only a C library, a static program or the vdso holds such stubs, so the rest go unsearched.
  bool holds_stubs = !needs_libraries(binary) || binary.bytes().size() <= kLargestVdso;
  const UnwindBounds bounds = [&](std::uint64_t address) { return frames.bounds_at(address); };
  for (const std::uint64_t address : symbols.addresses_named(is_special_name)) {
    const std::optional<FunctionSymbol> function = symbols.find(address, bounds);
    if (!function) continue;
    holds_stubs |= function->name == kContextMaker;
    if (std::ranges::find(kRootNames, function->name) != kRootNames.end() ||
        function->name.starts_with(kGreenletRoot)) {
      found.push_back(
          {{function->start, function->start + function->size}, Rule::Kind::kOutermost});
    }
  }
  if (holds_stubs) add_stubs_by_code(binary, cpu, found);
  std::ranges::sort(found, {}, [](const SpecialFrame& frame) { return frame.code.start; });
  return found;
}

}  // namespace oprof
