#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "daemon/parser/binary_parser.h"
#include "daemon/parser/embedded_binary.h"
#include "daemon/unwind/plain_call.h"
#include "daemon/unwind/step.h"
#include "libop/base/descriptors.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/unique_fd.h"
#include "libop/cfi/call_frames.h"
#include "libop/cfi/code_scanner.h"
#include "libop/cfi/frame_edge.h"
#include "libop/cfi/return_path.h"
#include "libop/image/jitdump.h"
#include "libop/image/kernel_symbols.h"
#include "libop/image/packed_copy.h"
#include "libop/image/standard_names.h"
#include "libop/image/symbol_table.h"
#include "tests/fuzz/targets.h"

namespace oprof::fuzz {
namespace {

constexpr std::array kCpus = {kX86_64, kI386, kAarch64};

void require_in_order(const std::vector<RuleRow>& rows, AddressRange code) {
  require(std::ranges::is_sorted(rows, {}, &RuleRow::address));
  require(rows.empty() || (rows.front().address == code.start && code.holds(rows.back().address)));
}

}  // namespace

void binary(Bytes input) {
  const ElfFile file = ElfFile::borrow(input, "input");
  const UniqueFd memfd(memfd_create("tables", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  TableWriter out(memfd.get());
  const BinaryTables parts =
      parse_binary(file, {.with_rules = true, .with_content_id = true, .is_kernel = true}, out);
  require(parts.copy.always.empty() || parts.copy.always.back().end <= input.size());
  write_binary_tables(parts, out);
  const std::unique_ptr<ParsedBinary> parsed = ParsedBinary::map(memfd.get());
  require((parsed == nullptr) == parts.segments.empty());
  require(!parsed || std::ranges::is_sorted(parsed->rules().blocks));
  const SymbolTable symbols(file);
  for (std::size_t index = 0; parsed && index < symbols.size(); ++index) {
    const std::uint64_t start = symbols.start_of(index);
    const std::optional<NamedCode> code = parsed->function_at(start);
    require(!code || start - code->start < code->size);
  }
  defined_symbols(file);
}

void embedded_binary(Bytes input) {
  const std::optional<EmbeddedBinary> found = find_embedded_binary(input, 4096);
  if (!found) throw Error("it has no binary on its second page");
  require(found->offset <= input.size() && found->size <= input.size() - found->offset);
}

void packed_copy(Bytes input) {
  const UniqueFd memfd(memfd_create("copy", MFD_CLOEXEC));
  write_all(memfd.get(), text_of(input), "the input");
  const std::optional<ElfFile> file = open_packed_copies({handle_path(memfd.get())}, 64 << 10);
  if (!file) throw Error("it holds no binary");
  require(file->present().empty() || file->present().back().end <= file->bytes().size());
  defined_symbols(*file);
}

void call_frames(Bytes input) {
  std::vector<RuleRow> rows;
  for (const Architecture& cpu : kCpus) {
    const CallFrames frames({input, 0x2000, cpu.has_link_register, cpu.word_size});
    for (const Fde& entry : frames.entries()) {
      frames.rows_of(entry, cpu, rows);
      require_in_order(rows, entry.code);
      require(&entry == frames.entries().data() || (&entry)[-1].code.end <= entry.code.start);
    }
  }
}

void machine_code(Bytes input) {
  const CodeBlock code{0x1000, input};
  for (const Architecture& cpu : kCpus) {
    std::size_t budget = 10'000;
    require_in_order(scan_functions(code, {code.address}, cpu, budget), code.range());
    require_in_order(scan_stubs(code, true, cpu), code.range());
    require(rule_at_frame_edge(input, cpu).cfa_offset >= 0);
    const CodeReader from = [&](std::uint64_t at) { return code.from(at); };
    require(find_return_path(from, code.address, false, cpu).rule.cfa_offset >= 0);
    require(padding_size(input, cpu) <= input.size());
  }
}

// A rule comes from the helper, which a binary may have taken over, and a stack from any program.
void unwinding(Bytes input) {
  for (const Architecture& cpu : kCpus) {
    ByteReader in(input);
    const auto rule = in.read<Rule>();
    FrameState state{.cpu = &cpu};
    for (unsigned reg = 0; reg < kRegisterCount; ++reg) {
      state.registers.set(reg, in.read<std::uint8_t>());
    }
    const StackCopy stack{in.take(in.remaining()), 16, cpu.word_size};
    FrameState short_cut = state;
    PlainRun run;
    run.start(stack, short_cut);
    run.expect(PlainCall::of(rule, cpu));
    const std::optional<StackEnd> end = step_by_rule(rule, stack, state);
    if (run.step() != 0) {
      run.update(short_cut);
      require(!end && short_cut.pc == state.pc);
      for (unsigned reg = 0; reg < kRegisterCount; ++reg) {
        require(short_cut.registers.get(reg) == state.registers.get(reg));
      }
    }
    step_by_frame_pointer(stack, state);
    step_by_rule(rule, stack, state);
  }
}

void jit_map(Bytes input) {
  JitSymbols symbols;
  for (const std::size_t from : {std::size_t{0}, input.size() / 3}) {
    const Bytes piece = input.subspan(from);
    for (const JitEntries& read :
         {read_perf_map(text_of(piece), from), read_jitdump(input, piece, from)}) {
      for (const JitEntry& entry : read.entries) symbols.apply(entry, std::ssize(piece));
    }
  }
  const JitSymbol* found = symbols.find(0x1008, 1);
  require(found == nullptr || 0x1008 - found->start < found->size);
}

void kallsyms(Bytes input) {
  const KernelSymbols symbols(text_of(input), parse_modules(text_of(input)));
  const std::uint64_t address = symbols.text_start() + 8;
  const std::optional<KernelSymbol> found = symbols.find(address);
  require(!found || address - found->start < found->size);
}

void cpp_name(Bytes input) {
  shorten_standard_names(text_of(input));
  without_template_arguments(text_of(input));
}

}  // namespace oprof::fuzz
