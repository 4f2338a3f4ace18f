#include <elf.h>
#include <fmt/format.h>

#include "annotate/annotator.h"
#include "annotate/disassembly/disassembler.h"
#include "libop/base/text.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {
namespace {

// objdump names the nearest symbol, and we only one that holds the address. It also adds comments.
std::string without_names(std::string_view text) {
  return std::string(trim(text.substr(0, std::min(text.find(" <"), text.find("//")))));
}

// Every function in the first 256 KiB of the library's code.
void check_against_objdump(const std::string& objdump, const std::string& library,
                           const std::string& options) {
  const ElfFile file = ElfFile::open(library);
  const std::uint64_t first = file.section(".text")->address;
  const std::uint64_t last = first + (256 << 10);
  const std::string listing =
      output_of(fmt::format("{} -dz --no-show-raw-insn --start-address={} --stop-address={} {} {}",
                            objdump, first, last, options.empty() ? "" : "-M" + options, library));
  std::map<std::uint64_t, std::string> truth;
  for (const std::string_view line : split(listing, '\n')) {
    const std::size_t colon = line.find(":\t");
    if (colon == std::string_view::npos) continue;
    truth[parse_unsigned(trim(line.substr(0, colon)), 16).value_or(0)] =
        without_names(line.substr(colon + 2));
  }

  Annotator annotator({.disassembler_options = options});
  const Image image = image_of(library);
  const SymbolTable symbols(file);
  std::size_t compared = 0;
  std::string differences;
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const std::uint64_t start = symbols.start_of(index);
    const std::uint64_t size = symbols.find(start)->size;
    if (start < first || start + size > last) continue;
    for (const Instruction& ours :
         annotator.disassemble(annotator.binary(image), start, size, {})) {
      ++compared;
      if (without_names(ours.text) == truth[ours.address] || differences.size() > 500) continue;
      differences +=
          fmt::format("{:x}: {} is not {}\n", ours.address, ours.text, truth[ours.address]);
    }
  }
  INFO(differences);
  CHECK(differences.empty());
  CHECK(compared > 10'000);
}

TEST_CASE("the C library's instructions are objdump's, in either syntax") {
  const std::string libc = system_library("libc.so.6");
  check_against_objdump("objdump", libc, "");
  if (ElfFile::open(libc).machine() == EM_X86_64) check_against_objdump("objdump", libc, "intel");
}

void check_objdump_against_opcodes(const std::string& library) {
  constexpr std::size_t kLength = 64 << 10;
  const ElfFile libc = ElfFile::open(library);
  const auto in_process = opcodes_disassembler(libc.machine(), "");
  SKIP_UNLESS(in_process, "libopcodes is not installed");
  const auto by_objdump = objdump_disassembler(libc.machine(), "");
  REQUIRE(by_objdump);

  const std::uint64_t start = libc.section(".text")->address;
  const auto listing = [&](Disassembler& disassembler) {
    return disassembler.decode(
        libc.bytes_at(start).first(kLength + 16), kLength, start,
        [](std::uint64_t address) { return fmt::format("<{:x}>", address); });
  };
  const std::vector<Instruction> truth = listing(*in_process);
  const std::vector<Instruction> ours = listing(*by_objdump);
  REQUIRE(ours.size() == truth.size());
  CHECK(ours.size() > kLength / 16);
  const auto line = [](const Instruction& each) {
    return fmt::format("{:x} {} {}", each.address, each.size, each.text);
  };
  for (std::size_t index = 0; index < ours.size(); ++index) {
    if (line(ours[index]) != line(truth[index])) REQUIRE(line(ours[index]) == line(truth[index]));
  }
}

TEST_CASE("without libopcodes, objdump gives the same instructions") {
  check_objdump_against_opcodes(system_library("libc.so.6"));
}

TEST_CASE("aarch64's instructions are objdump's on any host, with or without libopcodes") {
  NEEDS_PROGRAM("aarch64-linux-gnu-gcc");
  const std::string libc(trim(output_of("aarch64-linux-gnu-gcc -print-file-name=libc.so.6")));
  SKIP_UNLESS(path_exists(libc), "aarch64's C library is not installed");
  check_against_objdump("aarch64-linux-gnu-objdump", libc, "");
  // Else the check above was already of objdump.
  if (opcodes_disassembler(EM_AARCH64, "")) check_objdump_against_opcodes(libc);
}

}  // namespace
}  // namespace oprof::test
