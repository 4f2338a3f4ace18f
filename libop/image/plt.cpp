#include "libop/image/plt.h"

#include <elf.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "libop/image/elf_symbols.h"

namespace oprof {
namespace {

struct Relocation {
  std::uint64_t slot = 0;
  std::uint32_t type = 0;
  std::uint32_t symbol = 0;
  std::optional<std::uint64_t> addend;  // Else it is in the slot.
};

class Relocations {
 public:
  Relocations(const ElfFile& file, const ElfSection* section)
      : rows_(section != nullptr ? file.content(*section) : Bytes()),
        word_(file.word_size()),
        has_addend_(section != nullptr && section->type == SHT_RELA) {}

  [[nodiscard]] std::size_t row_size() const { return word_ * (has_addend_ ? 3 : 2); }
  [[nodiscard]] std::size_t size() const { return rows_.size() / row_size(); }

  [[nodiscard]] Relocation at(std::uint64_t index) const {
    ByteReader reader(rows_);
    reader.seek(index * row_size());
    Relocation row{.slot = reader.word(word_)};
    const std::uint64_t info = reader.word(word_);
    row.type = word_ == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
    row.symbol = word_ == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
    if (has_addend_) row.addend = reader.word(word_);
    return row;
  }

 private:
  Bytes rows_;
  std::size_t word_;
  bool has_addend_;
};

// Says which slot of the GOT a stub jumps through, or 0 if no stub starts there.
class StubDecoder {
 public:
  explicit StubDecoder(const ElfFile& file)
      : machine_(file.machine()),
        lazy_(file, file.section(machine_ == EM_386 ? ".rel.plt" : ".rela.plt")) {
    // In i386 code %ebx points to the GOT. mold, known by its note, means another part of it.
    const ElfSection* comment = file.section(".comment");
    const bool by_mold =
        comment != nullptr && text_of(file.content(*comment)).find("mold ") != std::string::npos;
    const ElfSection* base = by_mold ? nullptr : file.section(".got.plt");
    if (base == nullptr) base = file.section(".got");
    if (base != nullptr) got_base_ = base->address;
  }

  [[nodiscard]] std::size_t alignment() const { return machine_ == EM_AARCH64 ? 4 : 8; }

  [[nodiscard]] std::uint64_t slot(Bytes code, std::uint64_t address) const {
    if (machine_ == EM_AARCH64) return arm_slot(ByteReader(code), address);
    return machine_ == EM_X86_64 || machine_ == EM_386 ? x86_slot(code, address) : 0;
  }

 private:
  [[nodiscard]] std::uint64_t x86_slot(Bytes code, std::uint64_t address) const {
    ByteReader reader(code);
    const auto next_is = [&](std::string_view opcode) {
      const bool found = text_of(code.subspan(reader.position())).starts_with(opcode);
      if (found) reader.skip(opcode.size());
      return found;
    };
    const bool narrow = machine_ == EM_386;
    const bool has_endbr = next_is("\xf3\x0f\x1e\xfa") || next_is("\xf3\x0f\x1e\xfb");
    // push: the lazy half of a stub whose other half is in .plt.sec. mov to %ecx: mold's i386.
    if ((has_endbr && next_is("\x68")) || (narrow && next_is("\xb9"))) {
      const auto operand = reader.read<std::uint32_t>();
      return lazy_.at(narrow ? operand / lazy_.row_size() : operand).slot;
    }
    if (next_is("\x41\xbb")) reader.skip(4);  // mold: mov $index, %r11d
    next_is("\xf2");                          // bnd
    if (narrow && next_is("\xff\xa3")) {      // jmp *offset(%ebx)
      return static_cast<std::uint32_t>(got_base_ + reader.read<std::uint32_t>());
    }
    // jmp *slot, or lld's retpoline: mov slot, %r11
    if (!next_is("\xff\x25") && !next_is("\x4c\x8b\x1d")) return 0;
    const auto operand = reader.read<std::int32_t>();
    return narrow ? static_cast<std::uint32_t>(operand) : address + reader.position() + operand;
  }

  // [bti c]; adrp x16, page; ldr x17, [x16, offset]
  static std::uint64_t arm_slot(ByteReader reader, std::uint64_t address) {
    auto adrp = reader.read<std::uint32_t>();
    if (adrp == 0xd503245f) {
      adrp = reader.read<std::uint32_t>();
      address += 4;
    }
    const auto ldr = reader.read<std::uint32_t>();
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) return 0;
    const std::uint32_t pages = ((adrp >> 5) & 0x7ffff) << 2 | ((adrp >> 29) & 3);
    const std::int64_t distance = std::int64_t{static_cast<std::int32_t>(pages << 11)} * 2;
    return (address & ~std::uint64_t{0xfff}) + distance + ((ldr >> 10) & 0xfff) * 8;
  }

  std::uint16_t machine_;
  Relocations lazy_;
  std::uint64_t got_base_ = 0;
};

struct Jump {
  std::uint64_t start = 0;
  std::uint64_t slot = 0;
  const ElfSection* section = nullptr;
};

std::vector<Jump> find_jumps(const ElfFile& file) {
  constexpr std::size_t kMostStubs = 1 << 20;
  const StubDecoder decoder(file);
  std::vector<Jump> jumps;
  for (const ElfSection& section : file.sections()) {
    if (!is_plt_section(section)) continue;
    const Bytes code = file.content(section);
    for (std::size_t at = 0; at < code.size() && jumps.size() < kMostStubs;) {
      const std::uint64_t slot = decoder.slot(code.subspan(at), section.address + at);
      if (slot != 0) jumps.push_back({section.address + at, slot, &section});
      at += slot != 0 ? 8 : decoder.alignment();
    }
  }
  return jumps;
}

bool is_ifunc_relocation(std::uint16_t machine, std::uint32_t type) {
  if (machine == EM_AARCH64) return type == R_AARCH64_IRELATIVE;
  return type == (machine == EM_386 ? R_386_IRELATIVE : R_X86_64_IRELATIVE);
}

// By slot: a stub that has only its target.
std::unordered_map<std::uint64_t, PltStub> find_targets(const ElfFile& file) {
  const ElfSymbols symbols(file, SHT_DYNSYM);
  std::unordered_map<std::uint64_t, PltStub> targets;
  std::vector<const ElfSection*> tables;
  for (const ElfSection& section : file.sections()) {
    if (section.name.starts_with(".got")) tables.push_back(&section);
  }
  const auto in_got = [&](std::uint64_t slot) {
    return std::any_of(tables.begin(), tables.end(), [&](auto* got) { return got->holds(slot); });
  };
  for (const ElfSection& section : file.sections()) {
    if ((section.type != SHT_RELA && section.type != SHT_REL) || (section.flags & SHF_ALLOC) == 0) {
      continue;
    }
    const Relocations rows(file, &section);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const Relocation row = rows.at(index);
      if (is_ifunc_relocation(file.machine(), row.type)) {
        targets[row.slot].resolver =
            row.addend ? *row.addend : ByteReader(file.bytes_at(row.slot)).read<std::uint32_t>();
      } else if (row.symbol != 0 && in_got(row.slot)) {
        targets[row.slot].target = without_version(symbols.at(row.symbol).name);
      }
    }
  }
  return targets;
}

}  // namespace

bool is_plt_section(const ElfSection& section) {
  return section.is_code() && (section.name.starts_with(".plt") || section.name == ".iplt");
}

std::vector<PltStub> find_plt_stubs(const ElfFile& file) {
  constexpr std::uint64_t kUsualSize = 16;
  constexpr std::uint64_t kLargestSize = 32;
  const std::vector<Jump> jumps = find_jumps(file);
  if (jumps.empty()) return {};
  const std::unordered_map<std::uint64_t, PltStub> targets = find_targets(file);
  std::vector<PltStub> stubs;
  std::uint64_t size = kUsualSize;
  for (std::size_t index = 0; index < jumps.size(); ++index) {
    const Jump& jump = jumps[index];
    // A section's last stub is as long as the one before: other code may follow it.
    if (index + 1 < jumps.size() && jumps[index + 1].section == jump.section) {
      size = std::min(jumps[index + 1].start - jump.start, kLargestSize);
    } else if (index == 0 || jumps[index - 1].section != jump.section) {
      size = kUsualSize;
    }
    const auto found = targets.find(jump.slot);
    if (found == targets.end()) continue;
    PltStub& stub = stubs.emplace_back(found->second);
    stub.start = jump.start;
    stub.size = std::min(size, jump.section->size - (jump.start - jump.section->address));
  }
  return stubs;
}

}  // namespace oprof
