#include "annotate/disassembly/disassembler.h"

#ifdef OPROF_OPCODES

#define PACKAGE "oprof"  // bfd.h refuses to be included without one.
#include <dis-asm.h>
#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <optional>

#include "libop/base/text.h"

namespace oprof {
namespace {

struct BfdCpu {
  bfd_architecture architecture;
  unsigned long variant;
};

std::optional<BfdCpu> bfd_cpu(std::uint16_t machine) {
  if (machine == EM_X86_64) return BfdCpu{bfd_arch_i386, bfd_mach_x86_64};
  if (machine == EM_386) return BfdCpu{bfd_arch_i386, bfd_mach_i386_i386};
  if (machine == EM_AARCH64) return BfdCpu{bfd_arch_aarch64, bfd_mach_aarch64};
  return std::nullopt;
}

#define OPCODES_FUNCTION(library, name) reinterpret_cast<decltype(&(name))>(::dlsym(library, #name))

struct Printed {
  std::string text;
  const AddressWriter* write_address = nullptr;
};

int print_piece(void* stream, const char* format, std::va_list arguments) {
  char piece[256];
  const int length = std::vsnprintf(piece, sizeof piece, format, arguments);
  if (length > 0) static_cast<Printed*>(stream)->text += piece;
  return length;
}

int print_plain(void* stream, const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  const int length = print_piece(stream, format, arguments);
  va_end(arguments);
  return length;
}

template <typename Style>
int print_styled(void* stream, Style /*style*/, const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  const int length = print_piece(stream, format, arguments);
  va_end(arguments);
  return length;
}

// binutils 2.39 added the styled printer.
template <typename Initialise>
void initialise_info(Initialise initialise, disassemble_info* info, Printed* printed) {
  if constexpr (requires { initialise(info, printed, print_plain); }) {
    initialise(info, printed, print_plain);
  } else {
    initialise(info, printed, print_plain, print_styled);
  }
}

class OpcodesDisassembler : public Disassembler {
 public:
  OpcodesDisassembler(void* library, BfdCpu cpu, disassembler_ftype print, std::string options)
      : library_(library), print_(print), options_(std::move(options)) {
    initialise_info(OPCODES_FUNCTION(library, init_disassemble_info), &info_, &printed_);
    info_.arch = cpu.architecture;
    info_.mach = cpu.variant;
    info_.endian = info_.endian_code = BFD_ENDIAN_LITTLE;
    info_.print_address_func = [](bfd_vma address, disassemble_info* info) {
      auto* printed = static_cast<Printed*>(info->stream);
      printed->text += (*printed->write_address)(address);
    };
    info_.memory_error_func = [](int, bfd_vma, disassemble_info*) {};
    OPCODES_FUNCTION(library, disassemble_init_for_target)(&info_);
    if (!options_.empty()) info_.disassembler_options = options_.c_str();
  }
  OpcodesDisassembler(const OpcodesDisassembler&) = delete;
  OpcodesDisassembler& operator=(const OpcodesDisassembler&) = delete;
  ~OpcodesDisassembler() override { OPCODES_FUNCTION(library_, disassemble_free_target)(&info_); }

  std::vector<Instruction> decode(Bytes code, std::size_t length, std::uint64_t address,
                                  const AddressWriter& write_address) override {
    printed_.write_address = &write_address;
    info_.buffer = reinterpret_cast<bfd_byte*>(const_cast<std::byte*>(code.data()));
    info_.buffer_length = code.size();
    info_.buffer_vma = address;
    std::vector<Instruction> instructions;
    for (std::size_t at = 0; at < std::min(length, code.size()); at += instructions.back().size) {
      printed_.text.clear();
      const int size = print_(address + at, &info_);
      instructions.push_back({address + at, static_cast<std::uint32_t>(std::max(size, 1)),
                              size > 0 ? std::string(trim(printed_.text)) : "(bad)"});
    }
    return instructions;
  }

 private:
  void* library_;
  disassembler_ftype print_;
  std::string options_;
  Printed printed_;
  disassemble_info info_{};
};

}  // namespace

std::unique_ptr<Disassembler> opcodes_disassembler(std::uint16_t machine,
                                                   const std::string& options) {
  const std::optional<BfdCpu> cpu = bfd_cpu(machine);
  if (!cpu) return nullptr;
  for (const std::string& name : split_list(OPROF_OPCODES)) {
    void* library = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    const auto choose = library != nullptr ? OPCODES_FUNCTION(library, disassembler) : nullptr;
    if (choose == nullptr) continue;
    if (const disassembler_ftype print = choose(cpu->architecture, false, cpu->variant, nullptr)) {
      return std::make_unique<OpcodesDisassembler>(library, *cpu, print, options);
    }
  }
  return nullptr;
}

}  // namespace oprof

#else

std::unique_ptr<oprof::Disassembler> oprof::opcodes_disassembler(std::uint16_t /*machine*/,
                                                                 const std::string& /*options*/) {
  return nullptr;
}

#endif
