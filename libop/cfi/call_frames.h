#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/cfi/architecture.h"
#include "libop/cfi/rule.h"

namespace oprof {

struct FrameSection {
  Bytes bytes;
  std::uint64_t address = 0;
  bool is_debug_frame = false;  // Else .eh_frame.
  std::uint8_t word_size = 8;
  std::uint64_t shift = 0;  // Added to each entry's address: see ElfFile::shift().
};

// A frame description entry: a function, or a part of one.
struct Fde {
  AddressRange code;
  std::uint32_t offset = 0;  // In its section.
  std::uint32_t source = 0;  // For a caller that merges several sections' entries.
};

// A common information entry: what several FDEs share.
struct Cie {
  std::uint64_t code_alignment = 1;
  std::int64_t data_alignment = 1;
  std::uint64_t return_register = 0;
  std::uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool signal_frame = false;
  Bytes program;
};

// Reads .eh_frame or .debug_frame, whose bytes it borrows. A damaged entry is left out.
// Use from one thread at a time.
class CallFrames {
 public:
  // `on_progress` is called after every few megabytes.
  explicit CallFrames(const FrameSection& section = {},
                      const std::function<void()>& on_progress = {});

  // Sorted and disjoint.
  [[nodiscard]] const std::vector<Fde>& entries() const { return entries_; }
  std::vector<Fde> take_entries() { return std::move(entries_); }
  // Replaces `rows` with the entry's, the first at its start.
  void rows_of(const Fde& entry, const Architecture& cpu, std::vector<RuleRow>& rows) const;

  // The address of .eh_frame, for a file that has only program headers.
  static std::optional<std::uint64_t> address_in_header(const FrameSection& eh_frame_hdr);

 private:
  struct Entry {
    AddressRange code;
    const Cie* cie = nullptr;  // Null if it is no usable FDE.
    Bytes program;
  };
  // `reader` is in the section, and passes one record.
  Entry read_entry(ByteReader& reader) const;
  const Cie* cie_at(std::uint64_t offset) const;

  FrameSection section_;
  mutable std::unordered_map<std::uint32_t, std::optional<Cie>> cies_;
  std::vector<Fde> entries_;
};

}  // namespace oprof
