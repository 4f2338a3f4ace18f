#include "libop/cfi/call_frames.h"

#include <algorithm>
#include <limits>

#include "libop/cfi/frame_program.h"

namespace oprof {
namespace {

constexpr std::uint32_t kLongLength = 0xffffffff;

std::uint64_t read_encoded_number(ByteReader& reader, std::uint8_t encoding,
                                  std::uint8_t word_size) {
  switch (encoding & 0x0f) {
    case 0x00:
      return reader.word(word_size);
    case 0x01:
      return reader.uleb128();
    case 0x02:
      return reader.read<std::uint16_t>();
    case 0x03:
      return reader.read<std::uint32_t>();
    case 0x04:
    case 0x0c:
      return reader.read<std::uint64_t>();
    case 0x09:
      return static_cast<std::uint64_t>(reader.sleb128());
    case 0x0a:
      return static_cast<std::uint64_t>(std::int64_t{reader.read<std::int16_t>()});
    case 0x0b:
      return static_cast<std::uint64_t>(std::int64_t{reader.read<std::int32_t>()});
    default:
      reader.fail();
      return 0;
  }
}

// `reader_address` is the address of the reader's first byte.
std::uint64_t read_encoded_pointer(ByteReader& reader, std::uint64_t reader_address,
                                   std::uint8_t encoding, std::uint8_t word_size) {
  constexpr std::uint8_t kRelativeToItself = 0x10;
  const std::uint64_t here = reader_address + reader.position();
  std::uint64_t value = read_encoded_number(reader, encoding, word_size);
  if ((encoding & 0xf0) == kRelativeToItself) {
    value += here;
  } else if ((encoding & 0xf0) != 0) {
    reader.fail();
  }
  return word_size == 8 ? value : value & 0xffffffff;
}

bool read_augmentation(std::string_view letters, ByteReader data, std::uint8_t word_size,
                       Cie& cie) {
  for (const char letter : letters) {
    if (letter == 'R') {
      cie.pointer_encoding = data.read<std::uint8_t>();
    } else if (letter == 'L') {
      data.skip(1);
    } else if (letter == 'P') {
      const auto encoding = data.read<std::uint8_t>();
      read_encoded_number(data, encoding, word_size);
    } else if (letter == 'S') {
      cie.signal_frame = true;
    } else if (letter != 'B' && letter != 'G') {  // aarch64's second signing key, and tagging.
      return false;
    }
  }
  return data.ok();
}

std::optional<Cie> read_cie(ByteReader record, std::uint8_t word_size) {
  constexpr std::size_t kLongestProgram = 256;  // It runs once for each entry.
  Cie cie;
  const auto version = record.read<std::uint8_t>();
  const std::string_view augmentation = record.c_string();
  if (version >= 4) record.skip(2);  // The sizes of addresses and segments.
  cie.code_alignment = record.uleb128();
  cie.data_alignment = record.sleb128();
  cie.return_register = version == 1 ? record.read<std::uint8_t>() : record.uleb128();
  if (augmentation.starts_with('z')) {
    cie.has_augmentation_data = true;
    const ByteReader data(record.take(record.uleb128()));
    if (!read_augmentation(augmentation.substr(1), data, word_size, cie)) return std::nullopt;
  } else if (augmentation == "S") {
    cie.signal_frame = true;
  } else if (!augmentation.empty()) {
    return std::nullopt;
  }
  if (!record.ok() || version > 4 || record.remaining() > kLongestProgram) return std::nullopt;
  cie.program = record.take(record.remaining());
  return cie;
}

}  // namespace

CallFrames::CallFrames(const FrameSection& section, const std::function<void()>& on_progress)
    : section_(section) {
  constexpr std::size_t kProgressEvery = 1 << 17;
  if (section.bytes.size() > std::numeric_limits<std::uint32_t>::max()) return;
  entries_.reserve(section.bytes.size() / 24);  // Unused room costs no page.
  ByteReader reader(section.bytes);
  while (!reader.at_end()) {
    if (!section.is_debug_frame && ByteReader(reader).read<std::uint32_t>() == 0) break;
    const auto offset = static_cast<std::uint32_t>(reader.position());
    const Entry entry = read_entry(reader);
    if (entry.cie == nullptr) continue;
    entries_.push_back({entry.code, offset});
    if (on_progress && entries_.size() % kProgressEvery == 0) on_progress();
  }

  // Linkers leave entries nearly in order, but for the cold parts. That suits a merge sort.
  std::ranges::stable_sort(entries_, {}, [](const Fde& entry) { return entry.code.start; });
  std::uint64_t covered = 0;
  std::size_t kept = 0;
  for (const Fde& entry : entries_) {
    if (entry.code.start < covered) continue;
    covered = entry.code.end;
    entries_[kept++] = entry;
  }
  entries_.resize(kept);
}

CallFrames::Entry CallFrames::read_entry(ByteReader& reader) const {
  std::uint64_t length = reader.read<std::uint32_t>();
  const bool is_long = length == kLongLength;
  if (is_long) length = reader.read<std::uint64_t>();
  const std::size_t body_offset = reader.position();
  ByteReader record(reader.take(length));
  const bool debug = section_.is_debug_frame;
  const std::uint64_t id = record.word(is_long && debug ? 8 : 4);
  if (!record.ok() || (!debug && id == 0)) return {};
  // A CIE's id in .debug_frame is all ones, which is no offset.
  const std::uint64_t cie_offset = debug ? id : body_offset - id;
  const Cie* cie = cie_at(cie_offset);
  if (cie == nullptr) return {};

  const std::uint64_t start =
      section_.shift + read_encoded_pointer(record, section_.address + body_offset,
                                            cie->pointer_encoding, section_.word_size);
  const std::uint64_t end =
      start + read_encoded_number(record, cie->pointer_encoding, section_.word_size);
  if (cie->has_augmentation_data) record.skip(record.uleb128());
  // Linkers move the entries of discarded functions to address 0.
  if (!record.ok() || start == 0 || end <= start) return {};
  return {{start, end}, cie, record.take(record.remaining())};
}

const Cie* CallFrames::cie_at(std::uint64_t offset) const {
  if (offset >= section_.bytes.size()) return nullptr;
  const auto [known, added] = cies_.try_emplace(static_cast<std::uint32_t>(offset));
  if (added) {
    constexpr std::uint64_t kLongestCie = 1024;
    ByteReader reader(section_.bytes.subspan(offset));
    std::uint64_t length = reader.read<std::uint32_t>();
    const bool is_long = length == kLongLength;
    if (is_long) length = reader.read<std::uint64_t>();
    ByteReader record(reader.take(length));
    const auto id = record.read<std::uint32_t>();
    if (is_long && section_.is_debug_frame) record.skip(4);
    if (id == (section_.is_debug_frame ? kLongLength : 0) && length <= kLongestCie) {
      known->second = read_cie(record, section_.word_size);
    }
  }
  const std::optional<Cie>& cie = known->second;
  return cie ? &*cie : nullptr;
}

void CallFrames::rows_of(const Fde& entry, const Architecture& cpu,
                         std::vector<RuleRow>& rows) const {
  rows.clear();
  ByteReader reader(section_.bytes);
  reader.seek(entry.offset);
  const Entry read = read_entry(reader);
  if (read.cie != nullptr) run_frame_program(*read.cie, read.program, entry.code, cpu, rows);
}

std::optional<std::uint64_t> CallFrames::address_in_header(const FrameSection& eh_frame_hdr) {
  ByteReader reader(eh_frame_hdr.bytes);
  const auto version = reader.read<std::uint8_t>();
  const auto encoding = reader.read<std::uint8_t>();
  reader.skip(2);
  const std::uint64_t address =
      read_encoded_pointer(reader, eh_frame_hdr.address, encoding, eh_frame_hdr.word_size);
  if (version != 1 || !reader.ok()) return std::nullopt;
  return address;
}

}  // namespace oprof
