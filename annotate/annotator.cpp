#include "annotate/annotator.h"

#include <elf.h>
#include <fmt/format.h>

#include "annotate/disassembly/address_names.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kLongestInstruction = 15;

// One profile may hold several CPUs' code, and only x86 has a choice of syntax.
std::string options_for_cpu(std::uint16_t machine, const std::string& options) {
  std::vector<std::string> words = split_list(options);
  if (machine == EM_AARCH64) {
    std::erase_if(words, [](const std::string& word) { return word == "intel" || word == "att"; });
  }
  return join(words, ",");
}

}  // namespace

AnnotatorOptions AnnotatorOptions::of(const Profile& profile, const ReadOptions& options) {
  return {.images = {profile.image_directories, options.image_paths, options.root},
          .sources = {.archive_roots = profile.archive_roots,
                      .local = {.image_paths = options.image_paths, .root = options.root}}};
}

Annotator::Annotator(AnnotatorOptions options)
    : options_(std::move(options)), finder_(options_.images), sources_(options_.sources) {}
Annotator::~Annotator() = default;

Disassembler& Annotator::disassembler_for(const ElfFile& file) {
  const std::uint16_t machine = file.machine();
  std::unique_ptr<Disassembler>& known = disassemblers_[machine];
  const std::string options = options_for_cpu(machine, options_.disassembler_options);
  if (!known) known = opcodes_disassembler(machine, options);
  if (!known) known = objdump_disassembler(machine, options);
  if (known) return *known;
  if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) {
    throw Error(
        fmt::format("{} is for ELF machine {}, and only x86 and aarch64 can be disassembled",
                    file.name(), machine));
  }
  throw Error(
      fmt::format("no disassembler for {} is installed", machine == EM_AARCH64 ? "aarch64" : "x86"),
      "install binutils-multiarch, or the objdump of that CPU's cross toolchain");
}

std::vector<Instruction> Annotator::disassemble(Binary& found, std::uint64_t start,
                                                std::uint64_t size, const Catalog& recorded) {
  const Bytes code = found.code(start, size + kLongestInstruction);
  if (code.empty() || (code.size() < size && !found.file()->present().empty())) {
    throw found.why_no_code(start);
  }
  std::unique_ptr<AddressNames>& names = names_[&found];
  const AddressWriter write_address = [&](std::uint64_t address) {
    if (!names) names = std::make_unique<AddressNames>(found, options_.demangling);
    names->add_recorded(recorded);
    return names->write(address);
  };
  std::vector<Instruction> instructions =
      disassembler_for(*found.file()).decode(code, size, found.link_address(start), write_address);
  for (Instruction& instruction : instructions) instruction.address += found.load_bias();
  return instructions;
}

}  // namespace oprof
