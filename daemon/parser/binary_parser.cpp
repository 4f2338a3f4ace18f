#include "daemon/parser/binary_parser.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <new>

#include "daemon/parser/binary_rules.h"
#include "daemon/parser/embedded_binary.h"
#include "daemon/parser/function_table.h"
#include "libop/base/descriptors.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/image/content_id.h"
#include "libop/image/debug_files.h"
#include "libop/image/elf_symbols.h"
#include "libop/image/packed_copy.h"
#include "libop/image/symbol_table.h"

namespace oprof {
namespace {

constexpr std::size_t kMostSegments = 16;  // Each frame looks through them.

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

BinaryTables parse_binary(const ElfFile& binary, const ParseRequest& request, TableWriter& out) {
  BinaryTables parts;
  parts.facts.machine = binary.machine();
  parts.segments = loaded_segments(binary);
  parts.runtime_symbols = find_runtime_symbols(binary);
  if (request.runtime_symbols_only) {
    write_rules({}, out);
    out.end_table();  // Of names.
    out.end_table();  // Of functions.
    return parts;
  }

  const DebugFileKey key = DebugFileKey::of(binary, request.path.data());
  const bool stripped = binary.section_of_type(SHT_SYMTAB) == nullptr;
  const std::optional<ElfFile> debug_file =
      stripped ? find_own_debug_file(key, request.root) : std::nullopt;
  const ElfFile* debug = debug_file ? &*debug_file : nullptr;
  binary.release_pages();
  BinaryFrames frames(binary, debug);  // First, since it needs room to sort.
  binary.release_pages();
  const SymbolTable symbols(binary, debug);

  parts.build_id = key.build_id;
  parts.debuglink = key.link.name;
  parts.facts.debuglink_crc = key.link.crc;
  parts.facts.is_go = is_go_binary(binary) ? 1 : 0;
  parts.facts.names =
      std::max(symbols.source(),
               frames.functions().empty() ? NameSource::kNone : NameSource::kUnwindEntries);
  if (request.is_kernel) parts.facts.kernel_text = kernel_text_address(binary);
  if (request.with_content_id) parts.copy = plan_copy(binary);
  {
    const PackedRules rules =
        request.with_rules ? make_rules(binary, frames, symbols) : PackedRules();
    write_rules(rules.table(), out);
  }
  frames.drop_named(symbols);  // With 2 million functions, that takes a quarter off the peak.
  write_functions(symbols, frames, debug != nullptr ? *debug : binary, out, parts);
  return parts;
}

ImageFault parse_file(int fd, const ParseRequest& request, int memfd) {
  try {
    if (request.jit.format != JitFormat::kNone) {
      write_jit_entries(fd, request.jit, memfd);
      return ImageFault::kNone;
    }
    const auto file = std::make_shared<const MappedFile>(fd, "");
    const std::optional<EmbeddedBinary> member =
        request.member_at != 0 ? find_embedded_binary(file->bytes(), request.member_at)
                               : EmbeddedBinary{.size = file->bytes().size()};
    if (!member) return ImageFault::kMalformed;
    const ElfFile binary =
        ElfFile::within(file, file->bytes().subspan(member->offset, member->size));
    if (request.units.count != 0) {
      const FileRanges needs =
          needs_of_units(binary, std::span(request.units.starts).first(request.units.count));
      write_all(memfd, text_of(std::as_bytes(std::span(needs))), "the needs of units");
      return file->has_changed() ? ImageFault::kGone : ImageFault::kNone;
    }
    TableWriter out(memfd);
    BinaryTables parts = parse_binary(binary, request, out);
    if (parts.segments.empty()) return ImageFault::kMalformed;
    for (LoadedSegment& segment : parts.segments) segment.file_offset += member->offset;
    parts.facts.file_offset = member->offset;
    parts.facts.file_size = member->size;
    parts.member_name = member->name;
    binary.release_pages();
    if (request.with_content_id) parts.content_id = content_id_of_mapping(binary.bytes());
    if (file->has_changed()) return ImageFault::kGone;
    write_binary_tables(parts, out);
    return ImageFault::kNone;
  } catch (const std::bad_alloc&) {
    return ImageFault::kTooLarge;
  } catch (const Error&) {
    return ImageFault::kMalformed;
  }
}

}  // namespace oprof
