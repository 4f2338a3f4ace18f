#include "libop/cfi/return_path.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "libop/cfi/code_block.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/unit/cfi/library.h"

namespace oprof::test {
namespace {

ReturnPath path_from(const std::string& code, bool at_call) {
  const CodeBlock block{0x1000, bytes_of(code)};
  return find_return_path([&](std::uint64_t at) { return block.from(at); }, block.address, at_call,
                          kX86_64);
}

// Such as "rsp+16", for the frame's end.
std::string frame_of(const std::string& code, bool at_call) {
  const Rule rule = path_from(code, at_call).rule;
  if (rule.kind == Rule::Kind::kUnknown) return "try the frame pointer";
  if (rule.kind == Rule::Kind::kUnusable) return "none";
  return fmt::format("{}+{}", rule.cfa_register == kX86_64.frame_pointer ? "rbp" : "rsp",
                     rule.cfa_offset);
}

TEST_CASE("a frame is found from the way to a return, a tail call or a switch's case") {
  const auto [what, code, at_call,
              frame] = GENERATE(table<std::string, std::string, bool, std::string>({
      {"call *%rax; add $24, %rsp; ret", "\xff\xd0\x48\x83\xc4\x18\xc3", true, "rsp+32"},
      {"leave; ret", "\xc9\xc3", true, "rbp+16"},
      {"je 1f; 0: jmp 0b; 1: pop %rbx; ret", "\x74\x02\xeb\xfe\x5b\xc3", false, "rsp+16"},
      {"pop %rbx; pop %rbp; jmp *%rax", "\x5b\x5d\xff\xe0", true, "rsp+24"},
      {"jmp *%rax; pop %rbx; ret", "\xff\xe0\x5b\xc3", false, "rsp+16"},
      {"a stub: mov (%rdi), %rax; jmp *8(%rax)", "\x48\x8b\x07\xff\x60\x08", false, "rsp+8"},
      {"a switch: jmp *(%rax,%rdi,8)", "\xff\x24\xf8", false, "none"},
      {"the next function: push %rbx; call *%rax; pop %rbx; ret", "\x53\xff\xd0\x5b\xc3", true,
       "none"},
      {"0: call *%rbx; jmp 0b", "\xff\xd3\xeb\xfc", true, "none"},
      {"0: mov -8(%rbp), %rax; jmp 0b", "\x48\x8b\x45\xf8\xeb\xfa", true, "try the frame pointer"},
  }));
  INFO(what);
  CHECK(frame_of(code, at_call) == frame);
}

TEST_CASE("only a function that leaves the frame pointer alone is frameless") {
  CHECK(path_from("\x5b\xc3", true).is_frameless);                    // pop %rbx; ret
  CHECK(!path_from("\x5b\x5d\xc3", true).is_frameless);               // pop %rbx; pop %rbp; ret
  CHECK(!path_from("\xc9\xc3", true).is_frameless);                   // leave; ret
  CHECK(!path_from("\x55\x48\x89\xe5\xc9\xc3", false).is_frameless);  // All of a function.
}

struct Agreement {
  std::size_t right = 0;
  std::size_t unknown = 0;
  std::size_t frameless = 0;
  std::vector<std::uint64_t> wrong;

  void add(std::uint64_t address, const ReturnPath& found, const Rule& truth) {
    const Rule& ours = found.rule;
    // A saved register may be in place too, as yet or again.
    const auto agree = [](const SavedRegister& a, const SavedRegister& b) {
      return a.where != SavedRegister::Where::kAtCfa || a == b;
    };
    frameless += found.is_frameless ? 1 : 0;
    if (ours.kind != Rule::Kind::kInferred) {
      ++unknown;
    } else if (ours.cfa_register != truth.cfa_register) {
      return;
    } else if (ours.cfa_offset == truth.cfa_offset &&
               agree(ours.frame_pointer, truth.frame_pointer) &&
               agree(ours.return_address, truth.return_address)) {
      ++right;
    } else {
      wrong.push_back(address);
    }
  }
};

// Each call of the library, or some of all its instructions, with the rule that is stated for it.
void visit_places(const Library& library, bool at_call,
                  const std::function<void(const CodeReader&, std::uint64_t, const Rule&)>& visit) {
  const ElfSection& section = *library.file.section(".text");
  const CodeBlock text{section.address, library.file.content(section)};
  const CodeReader code = [&](std::uint64_t at) { return text.from(at); };
  std::vector<RuleRow> rows;
  std::size_t count = 0;
  for (const Fde& entry : library.frames.entries()) {
    library.frames.rows_of(entry, library.cpu, rows);
    for (std::uint64_t at = entry.code.start; at < entry.code.end;) {
      const std::optional<ScannedInstruction> step = text.decode(at, library.cpu);
      if (!step) break;
      const Rule& truth = std::ranges::upper_bound(rows, at, {}, &RuleRow::address)[-1].rule;
      const bool is_chosen =
          at_call ? step->flow == ScannedInstruction::Flow::kCall : ++count % 23 == 0;
      if (is_chosen && !step->is_padding && truth.kind == Rule::Kind::kCall &&
          truth.expression_size == 0) {
        visit(code, at + (at_call ? step->length : 0), truth);
      }
      at += step->length;
    }
  }
}

Agreement compare_with_entries(const Library& library, bool at_call) {
  Agreement agreement;
  visit_places(library, at_call, [&](const CodeReader& code, std::uint64_t at, const Rule& truth) {
    agreement.add(at, find_return_path(code, at, at_call, library.cpu), truth);
  });
  return agreement;
}

TEST_CASE("the ways to the returns of the C library agree with its unwind entries") {
  const std::string compiler = GENERATE("cc", "aarch64-linux-gnu-gcc");
  const std::string path = c_library_of(compiler);
  SKIP_UNLESS(!path.empty(), compiler + " has no GNU C library");
  const Agreement agreement = compare_with_entries(Library(path), GENERATE(false, true));
  INFO(fmt::format("wrong at {:#x}", fmt::join(agreement.wrong, " ")));
  CHECK(agreement.wrong.size() * 500 < agreement.right);
  CHECK(agreement.unknown * 4 < agreement.right);  // Many of its calls never return.
}

TEST_CASE("on aarch64, calls without a frame pointer are told from those with one") {
  const std::string compiler = "aarch64-linux-gnu-gcc";
  SKIP_UNLESS(!c_library_of(compiler).empty(), compiler + " has no GNU C library");
  const bool omits = GENERATE(false, true);
  const TempDir directory;
  directory.write("a.c", "int f(int); int g(int n) { while (f(n)) n += f(n + 1); return n; }");
  output_of(
      fmt::format("{} -O2 -shared -fPIC -f{}omit-frame-pointer a.c", compiler, omits ? "" : "no-"),
      directory.path());
  const Agreement agreement = compare_with_entries(Library(directory / "a.out"), true);
  CHECK(agreement.wrong.empty());
  CHECK(agreement.right >= 2);
  CHECK((agreement.frameless >= 2) == omits);
}

TEST_CASE("on aarch64, the link register holds the caller of a leaf") {
  const std::string path = c_library_of("aarch64-linux-gnu-gcc");
  SKIP_UNLESS(!path.empty(), "aarch64-linux-gnu-gcc has no GNU C library");
  std::size_t right = 0;
  std::vector<std::uint64_t> wrong;
  const Library library(path);
  // An entry goes on naming the slot until the frame is popped.
  const auto is_just_restored = [&](std::uint64_t address) {
    for (std::uint64_t back = 4; back <= 64; back += 4) {
      const auto step = decode_aarch64(library.file.bytes_at(address - back));
      if (!step || !step->runs_on()) return false;
      if (step->restores_link_register) return true;
    }
    return false;
  };
  visit_places(library, false, [&](const CodeReader& code, std::uint64_t at, const Rule& truth) {
    if (rule_if_leaf(code, at, kAarch64).kind != Rule::Kind::kInferred || is_just_restored(at))
      return;
    if (truth.return_address.where == SavedRegister::Where::kAtCfa) {
      wrong.push_back(at);
    } else {
      ++right;
    }
  });
  INFO(fmt::format("wrong at {:#x}", fmt::join(wrong, " ")));
  CHECK(right > 500);
  CHECK(wrong.size() * 100 < right);
}

}  // namespace
}  // namespace oprof::test
