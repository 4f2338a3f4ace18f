#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "libop/base/text.h"
#include "libop/cfi/call_frames.h"
#include "libop/cfi/code_scanner.h"
#include "libop/cfi/expression.h"
#include "libop/cfi/rule_table.h"
#include "libop/image/elf_file.h"
#include "libop/image/symbol_table.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/cfi/library.h"

namespace oprof::test {
namespace {

using Where = SavedRegister::Where;

class Libdw {
 public:
  Libdw(const std::string& path, bool debug_frame) : fd_(open_regular_file(path)) {
    elf_version(EV_CURRENT);
    elf_ = elf_begin(fd_.get(), ELF_C_READ_MMAP, nullptr);
    if (debug_frame) dwarf_ = dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
    cfi_ = debug_frame ? dwarf_getcfi(dwarf_) : dwarf_getcfi_elf(elf_);
  }
  Libdw(const Libdw&) = delete;
  Libdw& operator=(const Libdw&) = delete;
  ~Libdw() {
    if (dwarf_ != nullptr) {
      dwarf_end(dwarf_);
    } else {
      dwarf_cfi_end(cfi_);
    }
    elf_end(elf_);
  }

  // Empty if it agrees.
  std::string disagreement(std::uint64_t address, const Rule& rule, const Architecture& cpu) const {
    Dwarf_Frame* frame = nullptr;
    if (dwarf_cfi_addrframe(cfi_, address, &frame) != 0) return "libdw has no rule";
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, std::free);
    bool signal = false;
    const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &signal);
    if (rule.kind == Rule::Kind::kOutermost) {
      return saved(frame, return_register).where == Where::kLost ? "" : "not outermost";
    }
    if (signal != (rule.kind == Rule::Kind::kInterrupted)) return "signal frame";
    Dwarf_Op* cfa = nullptr;
    std::size_t count = 0;
    dwarf_frame_cfa(frame, &cfa, &count);
    const bool plain = count == 1 && cfa->atom == DW_OP_bregx;
    if (plain != (rule.expression_size == 0)) return "kind of CFA";
    if (plain && (cfa->number != rule.cfa_register ||
                  static_cast<std::int32_t>(cfa->number2) != rule.cfa_offset)) {
      return "CFA";
    }
    if (!plain && std::byte{cfa->atom} != rule.expression[0]) return "CFA expression";
    if (!agree(rule.return_address, frame, return_register)) return "return address";
    if (!agree(rule.frame_pointer, frame, cpu.frame_pointer)) return "frame pointer";
    return agree(rule.base_pointer, frame, cpu.base_pointer) ? "" : "base pointer";
  }

 private:
  static SavedRegister saved(Dwarf_Frame* frame, int reg) {
    std::array<Dwarf_Op, 3> storage{};
    Dwarf_Op* ops = nullptr;
    std::size_t count = 0;
    dwarf_frame_register(frame, reg, storage.data(), &ops, &count);
    if (count == 0) return {ops == nullptr ? Where::kUnchanged : Where::kLost};
    const Dwarf_Op& last = ops[count - 1];
    const auto number = static_cast<std::int32_t>(last.number);
    if (last.atom == DW_OP_regx) return {Where::kInRegister, static_cast<std::uint16_t>(number)};
    if (count == 1 && last.atom == DW_OP_call_frame_cfa) return {Where::kAtCfa};
    if (count == 2 && last.atom == DW_OP_plus_uconst) return {Where::kAtCfa, 0, number};
    if (count <= 2 && last.atom >= DW_OP_breg0 && last.atom <= DW_OP_breg31) {
      return {Where::kAtRegister, static_cast<std::uint16_t>(last.atom - DW_OP_breg0), number};
    }
    return {Where::kLost};
  }

  static bool agree(SavedRegister ours, Dwarf_Frame* frame, int reg) {
    const SavedRegister theirs = saved(frame, reg);
    // Where an entry says nothing, libdw calls some registers undefined that the ABI preserves.
    const bool untouched =
        ours.where == Where::kUnchanged ||
        ours == SavedRegister{Where::kInRegister, static_cast<std::uint16_t>(reg)};
    return ours == theirs ||
           (untouched && (theirs.where == Where::kLost || theirs.where == Where::kUnchanged));
  }

  UniqueFd fd_;
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
  Dwarf_CFI* cfi_ = nullptr;
};

// Both ends of every row, by way of the packed table. Gives how many rows there were.
std::size_t compare_with_libdw(const std::string& path, const char* section) {
  const Library library(path, section);
  const Libdw reference(path, std::string_view(section) == ".debug_frame");
  RuleTableBuilder builder(0);
  std::vector<AddressRange> ranges;
  std::vector<RuleRow> rows;
  for (const Fde& entry : library.frames.entries()) {
    library.frames.rows_of(entry, library.cpu, rows);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      builder.add(rows[index].address, rows[index].rule);
      ranges.push_back({rows[index].address,
                        index + 1 < rows.size() ? rows[index + 1].address : entry.code.end});
    }
  }
  const PackedRules packed = builder.pack();
  std::string wrong;
  std::size_t unusable = 0;
  for (const AddressRange& range : ranges) {
    for (const std::uint64_t address : {range.start, range.end - 1}) {
      const Rule rule = packed.table().find(address);
      if (rule.kind == Rule::Kind::kUnusable) {
        ++unusable;
      } else if (const std::string what = reference.disagreement(address, rule, library.cpu);
                 !what.empty() && wrong.size() < 1000) {
        wrong += fmt::format("{:#x}: {}\n", address, what);
      }
    }
  }
  INFO(wrong);
  CHECK(wrong.empty());
  CHECK(unusable * 1000 <= ranges.size());
  return ranges.size();
}

// The compiler's own entries are the truth that reading its instructions must arrive at.
void compare_scanner_with_entries(const std::string& path) {
  const Library library(path);
  std::size_t compared = 0;
  std::size_t unknown = 0;
  std::string wrong;
  std::size_t wrong_count = 0;
  std::vector<RuleRow> truth;
  for (const Fde& entry : library.frames.entries()) {
    library.frames.rows_of(entry, library.cpu, truth);
    const Rule& first = truth.front().rule;
    const int at_entry = library.cpu.has_link_register ? 0 : library.cpu.word_size;
    if (first.kind != Rule::Kind::kCall || first.cfa_offset != at_entry) continue;  // A cold part.
    const auto is_impossible = [&](const RuleRow& row) {
      return row.rule.cfa_register == library.cpu.stack_pointer && row.rule.cfa_offset < at_entry;
    };
    if (std::ranges::any_of(truth, is_impossible)) continue;  // A hand-written entry's mistake.
    const CodeBlock code{
        entry.code.start,
        library.file.bytes_at(entry.code.start).first(entry.code.end - entry.code.start)};
    std::size_t budget = 1 << 20;
    const std::vector<RuleRow> found = scan_functions(code, {code.address}, library.cpu, budget);
    for (const RuleRow& row : truth) {
      const Rule& ours =
          std::ranges::upper_bound(found, row.address, {}, &RuleRow::address)[-1].rule;
      if (ours.kind != Rule::Kind::kInferred) {
        ++unknown;
      } else if (row.rule.expression_size == 0 && ours.cfa_register == row.rule.cfa_register) {
        ++compared;
        if (ours.cfa_offset != row.rule.cfa_offset && ++wrong_count < 10) {
          wrong +=
              fmt::format("{:#x}: {} for {}\n", row.address, ours.cfa_offset, row.rule.cfa_offset);
        }
      }
    }
  }
  INFO(wrong);
  CHECK(compared > 5000);
  CHECK(unknown * 2 < compared);
  // Hand-written entries have a few mistakes of their own.
  CHECK(wrong_count * 500 < compared);
}

// As if it had no entries and were stripped: only the exported functions are known.
TEST_CASE("reading a whole stripped library's instructions agrees with its entries") {
  const std::string path = c_library_of("cc");
  SKIP_UNLESS(!path.empty(), "cc has no GNU C library");
  const Library library(path);
  const ElfSection& text = *library.file.section(".text");
  std::size_t budget = 2'000'000;
  const std::vector<RuleRow> found =
      scan_functions({text.address, library.file.content(text)},
                     SymbolTable(library.file).entry_points(), library.cpu, budget);
  std::size_t right = 0;
  std::size_t unknown = 0;
  std::vector<std::uint64_t> wrong;
  std::vector<RuleRow> truth;
  for (const Fde& entry : library.frames.entries()) {
    library.frames.rows_of(entry, library.cpu, truth);
    for (const auto& [address, rule] : truth) {
      if (!text.holds(address) || rule.kind != Rule::Kind::kCall || rule.expression_size != 0)
        continue;
      const Rule& ours = std::ranges::upper_bound(found, address, {}, &RuleRow::address)[-1].rule;
      if (ours.kind == Rule::Kind::kUnknown || ours.kind == Rule::Kind::kUnusable) {
        ++unknown;
      } else if (ours.cfa_register == rule.cfa_register && ours.cfa_offset != rule.cfa_offset) {
        wrong.push_back(address);
      } else {
        ++right;
      }
    }
  }
  INFO(fmt::format("wrong at {:#x}", fmt::join(wrong, " ")));
  // In cold code, one call that never returns may run on into another function's.
  CHECK(wrong.size() * 200 < right);
  CHECK(unknown * 10 < right);
}

void check_c_library(const std::string& compiler) {
  const std::string path = c_library_of(compiler);
  SKIP_UNLESS(!path.empty(), compiler + " has no GNU C library");
  CHECK(compare_with_libdw(path, ".eh_frame") > 10'000);
  compare_scanner_with_entries(path);
}

TEST_CASE("rules agree with libdw across the C library") { check_c_library("cc"); }

TEST_CASE("rules agree with libdw across the 32-bit C library") { check_c_library("cc -m32"); }

TEST_CASE("rules agree with libdw across the aarch64 C library") {
  check_c_library("aarch64-linux-gnu-gcc");
}

TEST_CASE("rules from .debug_frame agree with libdw") {
  const TempDir directory;
  const std::string program = build_workload(
      directory, "awkward-stacks.c", "-O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables");
  CHECK(compare_with_libdw(program, ".debug_frame") > 30);
}

TEST_CASE("a tail call that adds an argument does not change its target's rules") {
  // As V8 does: pop %rcx; push %rax; push %rcx; jmp next. Then: call *%rax; jmp *%rdi
  const Bytes code = bytes_of({"\x59\x50\x51\xeb\x00\xff\xd0\xff\xe7", 9});
  std::size_t budget = 100;
  const std::vector<RuleRow> rows = scan_functions({0x100, code}, {0x100, 0x105}, kX86_64, budget);
  CHECK(rows.back().address == 0x105);
  CHECK(rows.back().rule.cfa_offset == 8);
}

TEST_CASE("an interpreter's handler is not taken for a function") {
  const std::string entry = "\x55\x48\x89\xe5\xff\xe0";  // push %rbp; mov %rsp, %rbp; jmp *%rax
  const std::string leaf = "\x31\xc0\xc3";               // xor %eax, %eax; ret
  // mov 16(%rbp), %rax; push %rax; call *%rax; pop %rcx; jmp *%rax
  const std::string handler = "\x48\x8b\x45\x10\x50\xff\xd0\x59\xff\xe0";
  const std::string code = handler + leaf + entry;
  std::size_t budget = 1000;
  const std::vector<RuleRow> rows = scan_functions({0, bytes_of(code)}, {}, kX86_64, budget);
  const auto kind_at = [&](std::uint64_t address) {
    return std::ranges::upper_bound(rows, address, {}, &RuleRow::address)[-1].rule.kind;
  };
  CHECK(kind_at(6) == Rule::Kind::kUnknown);  // So its frame pointer is followed.
  CHECK(kind_at(handler.size()) == Rule::Kind::kInferred);
}

TEST_CASE("no part of a function that probes its stack in a loop goes by the frame pointer") {
  // push %rbp; mov %rsp, %rbp; call *%rax; pop %rbp; ret
  const std::string chained = "\x55\x48\x89\xe5\xff\xd0\x5d\xc3";
  // 1: sub $64, %rsp; cmp %r11, %rsp; jne 1b; call *%rax; add $120, %rsp; ret
  const std::string probing = "\x48\x83\xec\x40\x4c\x39\xdc\x75\xf7\xff\xd0\x48\x83\xc4\x78\xc3";
  const std::string code = chained + chained + probing;
  std::size_t budget = 1000;
  const std::vector<RuleRow> rows =
      scan_functions({0, bytes_of(code)}, {0, 8, 16}, kX86_64, budget);
  for (std::uint64_t address = 16; address < code.size(); ++address) {
    INFO(address);
    CHECK(std::ranges::upper_bound(rows, address, {}, &RuleRow::address)[-1].rule.kind ==
          Rule::Kind::kUnusable);
  }
}

TEST_CASE("assembly that calls its own routine before any push is a function") {
  const auto [routine, kind] = GENERATE(table<std::string, Rule::Kind>({
      {"\x31\xc0\xc3", Rule::Kind::kInferred},  // xor %eax, %eax; ret
      {"\x90\x0f\x0b", Rule::Kind::kUnusable},  // nop; ud2
  }));
  const std::string code = routine + "\xe8\xf8\xff\xff\xff\xc3";  // call routine; ret
  std::size_t budget = 1000;
  const std::vector<RuleRow> rows = scan_functions({0, bytes_of(code)}, {0}, kX86_64, budget);
  CHECK(std::ranges::upper_bound(rows, 7U, {}, &RuleRow::address)[-1].rule.kind == kind);
}

TEST_CASE("code that is too much to follow has its frame pointer tried only if it keeps one") {
  const bool keeps = GENERATE(true, false);
  const TempDir directory;
  const Library program(
      build_workload(directory, "awkward-stacks.c",
                     keeps ? "-O2 -fno-omit-frame-pointer" : "-O2 -fomit-frame-pointer"));
  const ElfSection& text = *program.file.section(".text");
  std::size_t budget = 0;
  const std::vector<RuleRow> rows =
      scan_functions({text.address, program.file.content(text)}, {}, program.cpu, budget);
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].address == text.address);
  // On aarch64 a function that calls saves the pair of registers either way.
  const bool tried = keeps || program.cpu.has_link_register;
  CHECK(rows[0].rule.kind == (tried ? Rule::Kind::kUnknown : Rule::Kind::kUnusable));
}

TEST_CASE("a PLT's expression allows for the stub's push") {
  // rsp + 8 + ((rip & 15) >= 11) * 8
  const Bytes plt = bytes_of({"\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22", 11});
  Registers registers;
  registers.set(kX86_64.stack_pointer, 0x7000);
  CHECK_FALSE(evaluate_expression(plt, registers, {}).value);
  registers.set(kX86_64.return_address, 0x1036);
  CHECK(evaluate_expression(plt, registers, {}).value == 0x7008U);
  registers.set(kX86_64.return_address, 0x103b);
  CHECK(evaluate_expression(plt, registers, {}).value == 0x7010U);
}

}  // namespace
}  // namespace oprof::test
