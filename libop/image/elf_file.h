#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/base/mapped_file.h"
#include "libop/image/file_ranges.h"

namespace oprof {

struct ElfSegment {
  std::uint32_t type = 0;   // PT_*
  std::uint32_t flags = 0;  // PF_*
  std::uint64_t offset = 0;
  std::uint64_t address = 0;
  std::uint64_t file_size = 0;
  std::uint64_t memory_size = 0;
};

struct ElfSection {
  std::string_view name;
  std::uint32_t type = 0;   // SHT_*
  std::uint64_t flags = 0;  // SHF_*
  // A kernel module has none of its own: its code gets the offsets that the kernel lays it out at.
  std::uint64_t address = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint32_t link = 0;
  std::uint32_t info = 0;
  std::uint64_t alignment = 0;
  std::uint64_t entry_size = 0;

  [[nodiscard]] bool is_code() const;
  [[nodiscard]] bool holds(std::uint64_t at) const { return at - address < size; }
};

// A partial copy may hold only some compilation units' parts of these, with zeros between them.
inline constexpr std::array<std::string_view, 3> kSectionsOfUnits = {".debug_info", ".debug_line",
                                                                     ".debug_str"};

struct DebugLink {
  std::string name;  // Empty if there is none. Never has a slash.
  std::uint32_t crc = 0;
};

// A 32-bit or 64-bit little-endian ELF file that may be damaged anywhere: past its first header,
// whatever is out of bounds reads as absent. Copies share the bytes, and all views into them last
// as long as any copy does. It holds no descriptor.
class ElfFile {
 public:
  // Each throws Error if that is not an ELF file.
  static ElfFile open(const std::string& path);
  static ElfFile own(std::string bytes, const std::string& name);
  static ElfFile borrow(Bytes bytes, const std::string& name);
  static ElfFile within(const std::shared_ptr<const MappedFile>& file, Bytes part);
  // Of `bytes`, only the `present` ranges are known. The rest reads as absent, or in
  // kSectionsOfUnits as it is.
  static ElfFile partial(std::shared_ptr<const void> owner, Bytes bytes, FileRanges present,
                         const std::string& name);
  // Nothing if it is absent, forbidden, not a regular file or not ELF.
  static std::optional<ElfFile> try_open(const std::string& path);
  static std::optional<ElfFile> try_map(int fd, const std::string& name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Bytes bytes() const { return bytes_; }
  // On disk, since it was mapped.
  [[nodiscard]] bool has_changed() const { return mapped_ != nullptr && mapped_->has_changed(); }
  // As it was then. Null unless it was mapped.
  [[nodiscard]] const struct stat* status() const {
    return mapped_ != nullptr ? &mapped_->status() : nullptr;
  }
  // Empty unless it is partial.
  [[nodiscard]] const FileRanges& present() const { return present_; }
  [[nodiscard]] bool is_present(Bytes part) const {
    return present_part(part).size() == part.size();
  }
  // What has been read of a mapped file no longer counts as our memory, until it is read again.
  void release_pages() const;
  [[nodiscard]] bool is_64_bit() const { return is_64_bit_; }
  [[nodiscard]] std::uint8_t word_size() const { return is_64_bit_ ? 8 : 4; }
  [[nodiscard]] std::uint16_t type() const { return type_; }        // ET_*
  [[nodiscard]] std::uint16_t machine() const { return machine_; }  // EM_*
  [[nodiscard]] std::uint64_t entry() const { return entry_; }
  [[nodiscard]] const std::vector<ElfSegment>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<ElfSection>& sections() const { return sections_; }

  // Its own, the segments' and the sections', with their names.
  [[nodiscard]] const FileRanges& headers() const { return headers_; }
  [[nodiscard]] std::string build_id() const;  // Hexadecimal; empty if there is none.
  [[nodiscard]] DebugLink debuglink() const;
  [[nodiscard]] std::optional<std::uint64_t> dynamic_value(std::uint64_t tag) const;  // DT_*

  // Between file offsets, which mappings and uprobes use, and link-time addresses. Where two
  // segments hold the same bytes, the executable one counts.
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t file_offset) const;
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t address) const;
  // From `address` to the end of what its segment has in the file.
  [[nodiscard]] Bytes bytes_at(std::uint64_t address) const;

  // Only one that has content: a debug file's empty stand-in for .text is not found.
  [[nodiscard]] const ElfSection* section(std::string_view name) const;
  [[nodiscard]] const ElfSection* section_of_type(std::uint32_t type) const;
  [[nodiscard]] const ElfSection* text_section() const;  // Also that stand-in.
  [[nodiscard]] const ElfSection* code_section_at(std::uint64_t address) const;
  [[nodiscard]] const ElfSegment* segment_of_type(std::uint32_t type) const;
  [[nodiscard]] Bytes content(const ElfSection& section) const;  // As stored.
  [[nodiscard]] Bytes content(const ElfSegment& segment) const;
  // As content(), but a compressed section is unpacked into `buffer`.
  [[nodiscard]] Bytes unpacked(const ElfSection& section, std::string& buffer) const;

  // A binary may have been moved to another base address since its debug file was split off, as by
  // prelink. This moves the debug file's sections, segments and symbols likewise.
  void move_to(const ElfFile& binary);
  // How far that has moved it, which is to be added to the addresses in its DWARF.
  [[nodiscard]] std::uint64_t shift() const { return shift_; }

  [[nodiscard]] bool has_dwarf() const;
  // The symbols that Fedora and its kin leave in a stripped file.
  [[nodiscard]] std::optional<ElfFile> mini_debug_info() const;

 private:
  ElfFile(std::shared_ptr<const void> owner, Bytes bytes, std::string name);
  // As much of it as is present, from its start.
  [[nodiscard]] Bytes present_part(Bytes part) const;
  [[nodiscard]] Bytes if_present(Bytes part) const;
  static ElfFile map(int fd, const std::string& name);
  template <typename Layout>
  void read_headers();
  void lay_out_module();

  std::shared_ptr<const void> owner_;
  const MappedFile* mapped_ = nullptr;  // The owner, if it is one.
  Bytes bytes_;
  FileRanges present_;
  std::string name_;
  bool is_64_bit_ = true;
  std::uint16_t type_ = 0;
  std::uint16_t machine_ = 0;
  std::uint64_t entry_ = 0;
  std::uint64_t shift_ = 0;
  FileRanges headers_;
  std::vector<ElfSegment> segments_;
  std::vector<ElfSection> sections_;
};

// The build id among ELF notes, such as those of /sys/kernel/notes. Empty if there is none.
std::string build_id_in_notes(Bytes notes);

}  // namespace oprof
