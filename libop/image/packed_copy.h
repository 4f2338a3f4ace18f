// What a session keeps of a binary: all of it or some ranges, in compressed pieces. More pieces can
// be appended, and any number of whole ones make a copy. See docs/database.md.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "libop/image/elf_file.h"
#include "libop/image/file_ranges.h"

namespace oprof {

// After the content id. The second is for when other content has taken the first name.
inline constexpr std::array<std::string_view, 2> kPackedCopySuffixes = {".zst", ".1.zst"};

// The sections of its DWARF that reports read.
FileRanges ranges_of_dwarf(const ElfFile& binary);

// What reports need of a binary beside its functions' code: its headers, its DWARF but for the
// sections that are `divided` by units, and its symbols unless they are many and outweigh that.
FileRanges ranges_for_reports(const ElfFile& binary, const FileRanges& divided = {});

// `read` appends the bytes of a range, or throws. `write` gets each piece.
void pack_ranges(const FileRanges& ranges,
                 const std::function<void(AddressRange, std::string& bytes)>& read,
                 const std::function<void(std::string_view piece)>& write);

// Shows each range to `visit`, up to the first piece that is damaged or in which it refuses one.
// Gives the size of the pieces before that.
std::uint64_t unpack_ranges(int fd,
                            const std::function<bool(std::uint64_t offset, Bytes bytes)>& visit);

// All that these copies hold of a binary of that size. Nothing if that is no ELF file.
std::optional<ElfFile> open_packed_copies(const std::vector<std::string>& paths,
                                          std::uint64_t size);
// Writes all that is present of it. `name` is for the error message.
void write_packed_copy(const ElfFile& file, int fd, std::string_view name);

}  // namespace oprof
