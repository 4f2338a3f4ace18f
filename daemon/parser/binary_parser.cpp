#include "daemon/parser/binary_parser.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <limits>
#include <new>

#include "daemon/parser/binary_rules.h"
#include "daemon/parser/embedded_binary.h"
#include "libop/base/descriptors.h"
#include "libop/base/error.h"
#include "libop/image/content_id.h"
#include "libop/image/debug_files.h"
#include "libop/image/elf_symbols.h"
#include "libop/image/symbol_table.h"

namespace oprof {
namespace {

constexpr std::size_t kMostSegments = 16;  // Each frame looks through them.
constexpr std::size_t kLongestName = 16 << 10;
constexpr std::size_t kMostNameBytes = 512 << 20;

std::vector<LoadedSegment> loaded_segments(const ElfFile& binary) {
  std::vector<LoadedSegment> segments;
  for (const bool executable : {true, false}) {
    for (const ElfSegment& segment : binary.segments()) {
      if (segment.type == PT_LOAD && ((segment.flags & PF_X) != 0) == executable &&
          segments.size() < kMostSegments) {
        segments.push_back({segment.offset, segment.file_size, segment.address});
      }
    }
  }
  return segments;
}

// Asks at every address where the answer can change, and writes the answers down.
void list_functions(const SymbolTable& symbols, const BinaryFrames& frames, BinaryTables& parts) {
  std::vector<std::uint64_t> starts = symbols.starts();
  const auto named = static_cast<std::ptrdiff_t>(starts.size());
  for (const AddressRange& function : frames.functions()) starts.push_back(function.start);
  std::inplace_merge(starts.begin(), starts.begin() + named, starts.end());
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());

  const UnwindBounds bounds = [&](std::uint64_t address) -> std::optional<FunctionSymbol> {
    const AddressRange* function = frames.function_at(address);
    if (function == nullptr) return std::nullopt;
    return FunctionSymbol{function->start, function->end - function->start, {}};
  };
  parts.functions.reserve(starts.size());
  parts.names.reserve(symbols.size() * 128);  // Room that stays unused costs no page.
  for (std::size_t index = 0; index < starts.size(); ++index) {
    const std::uint64_t next = index + 1 < starts.size() ? starts[index + 1] : ~std::uint64_t{0};
    for (std::uint64_t address = starts[index]; address < next;) {
      const std::optional<FunctionSymbol> found = symbols.find(address, bounds);
      if (!found || found->size > std::numeric_limits<std::uint32_t>::max() ||
          found->start + found->size <= address || parts.names.size() > kMostNameBytes) {
        break;
      }
      const std::string_view name = found->name.substr(0, kLongestName);
      parts.functions.push_back({address, static_cast<std::uint32_t>(address - found->start),
                                 static_cast<std::uint32_t>(found->size),
                                 static_cast<std::uint32_t>(parts.names.size()),
                                 static_cast<std::uint32_t>(name.size())});
      parts.names += name;
      address = found->start + found->size;
    }
  }
}

void list_variables(const ElfFile& file, BinaryTables& parts) {
  const ElfSymbols symbols(file,
                           file.section_of_type(SHT_SYMTAB) != nullptr ? SHT_SYMTAB : SHT_DYNSYM);
  for (std::size_t index = 0; index < symbols.size() && parts.names.size() <= kMostNameBytes;
       ++index) {
    const ElfSymbol symbol = symbols.at(index);
    if (symbol.type != STT_OBJECT || symbol.section == nullptr ||
        (symbol.section->flags & SHF_WRITE) == 0 ||
        symbol.section->name.starts_with(".data.rel.ro") || symbol.size < sizeof(std::uint32_t) ||
        symbol.size > std::numeric_limits<std::uint32_t>::max()) {
      continue;
    }
    const std::string_view name = without_version(symbol.name).substr(0, kLongestName);
    parts.variables.push_back({symbol.address, 0, static_cast<std::uint32_t>(symbol.size),
                               static_cast<std::uint32_t>(parts.names.size()),
                               static_cast<std::uint32_t>(name.size())});
    parts.names += name;
  }
  std::ranges::stable_sort(parts.variables, {}, &FunctionEntry::from);
}

std::optional<ElfFile> find_own_debug_file(DebugFileKey key, int container_root) {
  if (container_root < 0) return find_debug_file(key);
  std::optional<ElfFile> inside = find_debug_file(key, [&](const std::string& path) {
    const UniqueFd fd = open_in_root(container_root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    return ElfFile::try_map(fd.get(), "");
  });
  if (inside) return inside;
  key.binary_path.clear();  // On the host, only its build id means anything.
  return find_debug_file(key);
}

std::uint64_t kernel_text_address(const ElfFile& vmlinux) {
  std::uint64_t address = 0;
  const ElfSymbols symbols(vmlinux, SHT_SYMTAB);
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    if (std::string_view(symbol.name) == "_text") return symbol.address;
    if (std::string_view(symbol.name) == "_stext") address = symbol.address;
  }
  return address;
}

}  // namespace

BinaryTables parse_binary(const ElfFile& binary, const ParseRequest& request) {
  BinaryTables parts;
  parts.facts.machine = binary.machine();
  parts.segments = loaded_segments(binary);
  parts.runtime_symbols = find_runtime_symbols(binary);
  if (request.runtime_symbols_only) return parts;

  const DebugFileKey key = DebugFileKey::of(binary, request.path.data());
  const bool stripped = binary.section_of_type(SHT_SYMTAB) == nullptr;
  const std::optional<ElfFile> debug_file =
      stripped ? find_own_debug_file(key, request.root) : std::nullopt;
  const ElfFile* debug = debug_file ? &*debug_file : nullptr;
  const SymbolTable symbols(binary, debug);
  const BinaryFrames frames(binary, debug);

  parts.build_id = key.build_id;
  parts.debuglink = key.link.name;
  parts.facts.debuglink_crc = key.link.crc;
  parts.facts.is_go = is_go_binary(binary) ? 1 : 0;
  parts.facts.names =
      std::max(symbols.source(),
               frames.functions().empty() ? NameSource::kNone : NameSource::kUnwindEntries);
  if (request.is_kernel) parts.facts.kernel_text = kernel_text_address(binary);
  list_functions(symbols, frames, parts);
  list_variables(debug != nullptr ? *debug : binary, parts);
  if (request.with_rules) parts.rules = make_rules(binary, frames, symbols, parts);
  return parts;
}

ImageFault parse_file(int fd, const ParseRequest& request, int memfd) {
  try {
    if (request.jit.format != JitFormat::kNone) {
      write_jit_entries(fd, request.jit, memfd);
      return ImageFault::kNone;
    }
    const MappedFile file(fd, "");
    const std::optional<EmbeddedBinary> member =
        request.member_at != 0 ? find_embedded_binary(file.bytes(), request.member_at)
                               : EmbeddedBinary{.size = file.bytes().size()};
    if (!member) return ImageFault::kMalformed;
    const ElfFile binary = ElfFile::borrow(file.bytes().subspan(member->offset, member->size), "");
    BinaryTables parts = parse_binary(binary, request);
    if (parts.segments.empty()) return ImageFault::kMalformed;
    for (LoadedSegment& segment : parts.segments) segment.file_offset += member->offset;
    parts.facts.file_offset = member->offset;
    parts.facts.file_size = member->size;
    parts.member_name = member->name;
    if (request.with_content_id) parts.content_id = content_id_of_mapping(binary.bytes());
    if (file.has_changed()) return ImageFault::kGone;
    write_binary_tables(parts, memfd);
    return ImageFault::kNone;
  } catch (const std::bad_alloc&) {
    return ImageFault::kTooLarge;
  } catch (const Error&) {
    return ImageFault::kMalformed;
  }
}

}  // namespace oprof
