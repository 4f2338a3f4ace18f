#include "libop/image/packed_copy.h"

#include <elf.h>
#include <sys/mman.h>
#include <xxhash.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "libop/base/compressor.h"
#include "libop/base/descriptors.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/image/plt.h"

namespace oprof {
namespace {

constexpr std::uint64_t kLargestPiece = 256 << 10;
constexpr std::uint64_t kLargestPackedBinary = std::uint64_t{16} << 30;
// They name what the kept code calls. Of a larger table, the names of sampled functions must do.
constexpr std::uint64_t kMostSymbolBytes = 1 << 20;
constexpr std::uint64_t kMostRelocationBytes = 256 << 10;

// A frame that zstd skips. Its ranges follow, and then a frame with their bytes.
struct PieceHead {
  std::uint32_t magic = ZSTD_MAGIC_SKIPPABLE_START;
  std::uint32_t frame_size = 0;  // From here to the end of the ranges.
  std::uint64_t checksum = 0;    // XXH3 of the ranges.
  std::uint64_t packed_size = 0;
};
constexpr std::uint32_t kHeadInFrame = 16;

bool is_read_dwarf(std::string_view name) {
  constexpr std::array<std::string_view, 11> kUnread = {
      "loc",          "loclists",     "macro", "macinfo", "pubnames", "pubtypes",
      "gnu_pubnames", "gnu_pubtypes", "names", "aranges", "frame"};
  const std::size_t word = name.find("debug_");
  return (word == 1 || word == 2) && std::ranges::count(kUnread, name.substr(word + 6)) == 0;
}

bool names_addresses(const ElfSection& section) {
  if (section.type == SHT_RELA || section.type == SHT_REL || section.name.starts_with(".got")) {
    return section.size <= kMostRelocationBytes;
  }
  return section.type == SHT_SYMTAB || section.type == SHT_DYNSYM || section.type == SHT_STRTAB ||
         section.type == SHT_GNU_versym || is_plt_section(section) ||
         section.name == ".gnu_debugdata";
}

class PiecePacker {
 public:
  std::string_view pack(const FileRanges& ranges, std::string_view bytes) {
    const std::string_view index = text_of(std::as_bytes(std::span(ranges)));
    const std::size_t before = sizeof(PieceHead) + index.size();
    piece_.resize(std::max(piece_.size(), before + ZSTD_compressBound(bytes.size())));
    const std::size_t size = ZSTD_compress2(context_.get(), &piece_[before], piece_.size() - before,
                                            bytes.data(), bytes.size());
    if (ZSTD_isError(size)) throw Error(std::string("cannot compress: ") + ZSTD_getErrorName(size));
    const PieceHead head{.frame_size = static_cast<std::uint32_t>(kHeadInFrame + index.size()),
                         .checksum = XXH3_64bits(index.data(), index.size()),
                         .packed_size = size};
    std::memcpy(piece_.data(), &head, sizeof head);
    index.copy(&piece_[sizeof head], index.size());
    return {piece_.data(), before + size};
  }

 private:
  Compressor context_ = make_compressor(1, Checksum::kWith);
  std::string piece_;
};

}  // namespace

FileRanges ranges_of_dwarf(const ElfFile& binary) {
  FileRanges ranges;
  for (const ElfSection& section : binary.sections()) {
    const Bytes content = binary.content(section);
    if (is_read_dwarf(section.name) && !content.empty()) {
      ranges.push_back(range_of(content, binary.bytes()));
    }
  }
  return joined(std::move(ranges));
}

FileRanges ranges_for_reports(const ElfFile& binary, const FileRanges& divided) {
  FileRanges ranges = binary.headers();
  FileRanges symbols;
  std::uint64_t symbol_bytes = 0;
  const auto add = [&](FileRanges& to, Bytes content) {
    if (!content.empty()) to.push_back(range_of(content, binary.bytes()));
  };
  for (const ElfSegment& segment : binary.segments()) {
    if (segment.type == PT_NOTE || segment.type == PT_DYNAMIC) add(ranges, binary.content(segment));
  }
  for (const ElfSection& section : binary.sections()) {
    if (names_addresses(section)) {
      add(symbols, binary.content(section));
      symbol_bytes += binary.content(section).size();
    } else if (section.type == SHT_NOTE || section.name.starts_with(".gnu_debug")) {
      add(ranges, binary.content(section));
    }
  }
  std::uint64_t dwarf_bytes = 0;
  for (const AddressRange range : without(ranges_of_dwarf(binary), divided)) {
    ranges.push_back(range);
    dwarf_bytes += range.end - range.start;
  }
  // A program built without -g may still have the few lines of its start-up code.
  if (symbol_bytes <= std::max(kMostSymbolBytes, dwarf_bytes)) {
    ranges.insert(ranges.end(), symbols.begin(), symbols.end());
  }
  return joined(std::move(ranges));
}

void pack_ranges(const FileRanges& ranges,
                 const std::function<void(AddressRange, std::string& bytes)>& read,
                 const std::function<void(std::string_view piece)>& write) {
  PiecePacker packer;
  FileRanges of_piece;
  std::string bytes;
  bytes.reserve(kLargestPiece);
  const auto end_piece = [&] {
    write(packer.pack(of_piece, bytes));
    of_piece.clear();
    bytes.clear();
  };
  for (AddressRange rest : ranges) {
    while (rest.start < rest.end) {
      const std::uint64_t end = std::min(rest.end, rest.start + kLargestPiece - bytes.size());
      read(of_piece.emplace_back(AddressRange{rest.start, end}), bytes);
      rest.start = end;
      if (bytes.size() == kLargestPiece) end_piece();
    }
  }
  if (!bytes.empty()) end_piece();
}

std::uint64_t unpack_ranges(int fd,
                            const std::function<bool(std::uint64_t offset, Bytes bytes)>& visit) {
  std::string plain(kLargestPiece, '\0');
  for (std::uint64_t at = 0;;) {
    const std::string first = read_at(fd, at, sizeof(PieceHead));
    const auto head = ByteReader(bytes_of(first)).read<PieceHead>();
    const std::uint64_t index_size = head.frame_size - std::uint64_t{kHeadInFrame};
    if (head.magic != PieceHead().magic || index_size > kLargestPiece * sizeof(AddressRange) ||
        head.packed_size > ZSTD_compressBound(kLargestPiece)) {
      return at;
    }
    const std::string rest = read_at(fd, at + sizeof head, index_size + head.packed_size);
    if (rest.size() != index_size + head.packed_size ||
        XXH3_64bits(rest.data(), index_size) != head.checksum) {
      return at;
    }
    const std::size_t size =
        ZSTD_decompress(plain.data(), plain.size(), rest.data() + index_size, head.packed_size);
    if (ZSTD_isError(size)) return at;
    ByteReader bytes(bytes_of(plain).first(size));
    for (ByteReader index(bytes_of(rest).first(index_size)); !index.at_end();) {
      const auto range = index.read<AddressRange>();
      const Bytes content = bytes.take(range.end - range.start);
      if (content.empty() || !visit(range.start, content)) return at;
    }
    at += sizeof head + rest.size();
  }
}

std::optional<ElfFile> open_packed_copies(const std::vector<std::string>& paths,
                                          std::uint64_t size) {
  if (paths.empty() || size > kLargestPackedBinary) return std::nullopt;
  // Only the pages that are written take memory.
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return std::nullopt;
  const std::shared_ptr<void> owner(memory, [size](void* start) { munmap(start, size); });
  const std::span whole(static_cast<std::byte*>(memory), size);
  FileRanges present;
  for (const std::string& path : paths) {
    unpack_ranges(open_regular_file(path).get(), [&](std::uint64_t offset, Bytes bytes) {
      if (offset > size || bytes.size() > size - offset) return false;
      std::ranges::copy(bytes, whole.subspan(offset).begin());
      present.push_back({offset, offset + bytes.size()});
      return true;
    });
  }
  present = joined(std::move(present));
  if (present == FileRanges{{0, size}}) present.clear();
  try {
    return ElfFile::partial(owner, whole, std::move(present), paths.front());
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_packed_copy(const ElfFile& file, int fd, std::string_view name) {
  pack_ranges(
      file.present().empty() ? FileRanges{{0, file.bytes().size()}} : file.present(),
      [&](AddressRange range, std::string& bytes) {
        bytes += text_of(file.bytes().subspan(range.start, range.end - range.start));
      },
      [&](std::string_view piece) { write_all(fd, piece, name); });
}

}  // namespace oprof
