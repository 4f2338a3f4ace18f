// For machines where the libopcodes that we were built for is missing, or lacks the CPU.
#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <optional>

#include "annotate/disassembly/disassembler.h"
#include "libop/base/files.h"
#include "libop/base/spawn.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// What the command prints, given `input` as a file on its stdin. Empty if it cannot be run.
std::string output_for_input(std::vector<std::string> words, std::string_view input) {
  const UniqueFd in(::memfd_create("code", MFD_CLOEXEC));
  const UniqueFd out(::memfd_create("listing", MFD_CLOEXEC));
  write_all(in.get(), input, "objdump's input");
  const pid_t child = spawn(
      {.words = std::move(words),
       .redirections = {{STDIN_FILENO, in.get()}, {STDOUT_FILENO, out.get()}, {STDERR_FILENO}}});
  if (child > 0) wait_for_child(child);
  return try_read_file(fmt::format("/proc/self/fd/{}", out.get())).value_or("");
}

// With no symbols to go by, objdump gives an address as a bare last operand. On aarch64 any other
// number has a `#`, and a comment may follow.
std::string with_named_target(std::string_view text, bool arm, const AddressWriter& write_address) {
  const std::string_view code = trim(text.substr(0, text.find("//")));
  const std::size_t last = code.find_last_of(" \t") + 1;
  const std::optional<std::uint64_t> target = parse_unsigned(code.substr(last));
  const bool refers = arm || code.starts_with('j') || code.starts_with("call") ||
                      code.starts_with("loop") || code.starts_with("xbegin") ||
                      code.starts_with("bnd ") || code.substr(0, last).ends_with("# ");
  if (!refers || !target || !code.substr(last).starts_with("0x")) return std::string(text);
  return fmt::format("{}{}{}", code.substr(0, last), write_address(*target),
                     text.substr(code.size()));
}

class ObjdumpDisassembler : public Disassembler {
 public:
  ObjdumpDisassembler(std::vector<std::string> command, bool arm)
      : command_(std::move(command)), arm_(arm) {}

  std::vector<Instruction> decode(Bytes code, std::size_t length, std::uint64_t address,
                                  const AddressWriter& write_address) override {
    std::vector<std::string> words = command_;
    words.insert(words.end(), {fmt::format("--adjust-vma={:#x}", address), "/dev/stdin"});
    const std::string listing = output_for_input(std::move(words), text_of(code));
    std::vector<Instruction> instructions;
    for (const std::string_view line : split(listing, '\n')) {
      const std::size_t colon = line.find(":\t");
      const std::optional<std::uint64_t> at = parse_unsigned(trim(line.substr(0, colon)), 16);
      if (colon == std::string_view::npos || !at) continue;
      if (!instructions.empty()) instructions.back().size = *at - instructions.back().address;
      if (*at - address >= length) break;
      instructions.push_back(
          {*at, static_cast<std::uint32_t>(address + code.size() - *at),
           with_named_target(trim(line.substr(colon + 2)), arm_, write_address)});
    }
    return instructions;
  }

 private:
  std::vector<std::string> command_;
  bool arm_;
};

}  // namespace

std::unique_ptr<Disassembler> objdump_disassembler(std::uint16_t machine,
                                                   const std::string& options) {
  if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) return nullptr;
  const bool arm = machine == EM_AARCH64;
  const char* cpu = arm ? "aarch64" : machine == EM_386 ? "i386" : "i386:x86-64";
  const char* cross = arm ? "aarch64-linux-gnu-objdump" : "x86_64-linux-gnu-objdump";
  for (const char* program : {cross, "objdump"}) {
    std::vector<std::string> command = {program, "-Dz", "--no-show-raw-insn", "-EL", "-bbinary",
                                        "-m",    cpu};
    if (!options.empty()) command.push_back("-M" + options);
    auto candidate = std::make_unique<ObjdumpDisassembler>(std::move(command), arm);
    const auto no_names = [](std::uint64_t) { return std::string(); };
    if (!candidate->decode(bytes_of("code"), 4, 0, no_names).empty()) return candidate;
  }
  return nullptr;
}

}  // namespace oprof
