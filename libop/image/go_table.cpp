#include "libop/image/go_table.h"

#include <elf.h>

#include <algorithm>
#include <utility>

namespace oprof {
namespace {

constexpr std::uint32_t kGo118Magic = 0xfffffff0;
constexpr std::uint32_t kGo120Magic = 0xfffffff1;

// Calls visit(relocation, its bytes) for each one that has an addend.
template <typename Visit>
void for_each_addend(const ElfFile& file, Visit visit) {
  const std::optional<std::uint64_t> table = file.dynamic_value(DT_RELA);
  if (!table || !file.is_64_bit()) return;
  ByteReader rows(
      ByteReader(file.bytes_at(*table)).take(file.dynamic_value(DT_RELASZ).value_or(0)));
  while (!rows.at_end()) {
    const Bytes row = rows.take(sizeof(Elf64_Rela));
    visit(ByteReader(row).read<Elf64_Rela>(), row);
  }
}

std::vector<std::uint64_t> pointers_to(const ElfFile& file, std::uint64_t address) {
  constexpr std::size_t kMostPointers = 8;
  std::vector<std::uint64_t> found;
  const auto consider = [&](std::uint64_t at, std::uint64_t value) {
    if (value == address && found.size() < kMostPointers) found.push_back(at);
  };
  for_each_addend(file,
                  [&](const Elf64_Rela& row, Bytes) { consider(row.r_offset, row.r_addend); });
  if (!found.empty()) return found;
  for (const ElfSegment& segment : file.segments()) {
    if (segment.type != PT_LOAD || (segment.flags & PF_W) == 0) continue;
    for (ByteReader words(file.content(segment)); !words.at_end();) {
      const std::uint64_t at = segment.address + words.position();
      consider(at, words.word(file.word_size()));
    }
  }
  return found;
}

// Of an array that follows a record. `absent` if it is shorter.
std::uint32_t element_or(Bytes array, std::size_t index, std::uint32_t absent) {
  ByteReader reader(array);
  reader.skip(index * sizeof(std::uint32_t));
  const auto element = reader.read<std::uint32_t>();
  return reader.ok() ? element : absent;
}

}  // namespace

bool is_go_binary(const ElfFile& file) {
  return file.section(".go.buildinfo") != nullptr || file.section(".gopclntab") != nullptr;
}

// The table is pairs of numbers: a change of the value, in zigzag form, and how far it then holds.
bool GoValues::next() {
  if (code_.end >= code_size_) return false;
  const std::uint64_t change = table_.uleb128();
  const std::uint64_t length = change != 0 || code_.end == 0 ? table_.uleb128() : 0;
  if (length == 0 || length > code_size_) return false;
  value_ += (change >> 1) ^ (0 - (change & 1));
  code_ = {code_.end, code_.end + length * unit_};
  return true;
}

std::optional<GoTable> GoTable::find(const ElfFile& file) {
  const ElfFile whole = ElfFile::borrow(file.bytes(), file.name());
  const auto table_at = [&](std::uint64_t address) {
    GoTable table(whole, address);
    return table.text_ != 0 ? std::optional(std::move(table)) : std::nullopt;
  };
  for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab"}) {
    if (const ElfSection* own = whole.section(name)) return table_at(own->address);
  }
  // An external linker merges it into this section of a PIE.
  const ElfSection* merged = is_go_binary(whole) ? whole.section(".data.rel.ro") : nullptr;
  if (merged == nullptr) return std::nullopt;
  int tries_left = 64;
  for (ByteReader words(whole.content(*merged)); !words.at_end() && tries_left > 0;) {
    const std::uint64_t address = merged->address + words.position();
    const auto word = words.read<std::uint32_t>();
    if (word != kGo118Magic && word != kGo120Magic) continue;
    if (std::optional<GoTable> table = table_at(address)) return table;
    --tries_left;
  }
  return std::nullopt;
}

GoTable::GoTable(ElfFile file, std::uint64_t address)
    : file_(std::move(file)), address_(address), bytes_(file_.bytes_at(address)) {
  ByteReader reader(bytes_);
  magic_ = reader.read<std::uint32_t>();
  const auto padding = reader.read<std::uint16_t>();
  instruction_unit_ = reader.read<std::uint8_t>();
  const auto word_size = reader.read<std::uint8_t>();
  for (std::uint64_t& word : header_) word = reader.word(word_size);
  if (!reader.ok() || (magic_ != kGo118Magic && magic_ != kGo120Magic) || padding != 0 ||
      instruction_unit_ == 0 || word_size != file_.word_size() || size() == 0 ||
      size() >= bytes_at(kFunctions, 0).size() / sizeof(Row)) {
    return;
  }
  // A PIE may leave it to the loader, and from Go 1.26 only the module has it.
  text_ = header_[kTextStart];
  if (text_ == 0) module_ = find_module();
  if (module_) text_ = module_->words[GoModule::kText];
  if (file_.bytes_at(text_).empty()) text_ = 0;
}

bool GoTable::is_before_1_20() const { return magic_ == kGo118Magic; }

Bytes GoTable::header() const { return bytes_.first(8 + header_.size() * file_.word_size()); }

Bytes GoTable::bytes_at(Part part, std::uint64_t offset) const {
  ByteReader reader(bytes_);
  reader.seek(header_[part]);
  reader.skip(offset);
  return reader.take(reader.remaining());
}

std::string_view GoTable::name_at(Part part, std::uint64_t offset) const {
  constexpr std::size_t kLongestGoName = 4096;
  const Bytes rest = bytes_at(part, offset);
  return ByteReader(rest.first(std::min(rest.size(), kLongestGoName))).c_string();
}

GoTable::Row GoTable::row(std::size_t index) const {
  return ByteReader(bytes_at(kFunctions, index * sizeof(Row))).read<Row>();
}

Bytes GoTable::rows_of(std::size_t index) const {
  return ByteReader(bytes_at(kFunctions, index * sizeof(Row))).take(sizeof(Row) + 4);
}

std::optional<GoRecord> GoTable::record(std::size_t index) const {
  enum Flag { kTopFrame = 1, kWritesStackPointer = 2 };
  constexpr std::size_t kInlinedCallsTable = 2;
  constexpr std::size_t kCallTreeData = 3;
  GoRecord record{.code = {row(index).code_offset, row(index + 1).code_offset}};
  const Bytes rest = bytes_at(kFunctions, row(index).record_offset);
  ByteReader in(rest);
  if (in.read<std::uint32_t>() != record.code.start || record.code.end <= record.code.start) {
    return std::nullopt;
  }
  record.name = in.read<std::uint32_t>();
  in.skip(8);
  record.frame_sizes = in.read<std::uint32_t>();
  record.files = in.read<std::uint32_t>();
  record.lines = in.read<std::uint32_t>();
  const std::uint64_t table_count = in.read<std::uint32_t>();
  record.first_file = in.read<std::uint32_t>();
  if (!is_before_1_20()) record.first_line = in.read<std::uint32_t>();
  in.skip(1);
  const auto flags = in.read<std::uint8_t>();
  record.is_root = (flags & kTopFrame) != 0;
  record.sets_stack_pointer = (flags & kWritesStackPointer) != 0;
  in.skip(1);
  const std::uint64_t data_count = in.read<std::uint8_t>();
  record.inlined_calls = element_or(in.take(4 * table_count), kInlinedCallsTable, 0);
  record.call_tree = element_or(in.take(4 * data_count), kCallTreeData, ~std::uint32_t{0});
  record.bytes = rest.first(in.position());
  return in.ok() ? std::optional(record) : std::nullopt;
}

GoModule GoTable::module_at(std::uint64_t address) const {
  GoModule module;
  const std::size_t word_size = file_.word_size();
  const Bytes stored = ByteReader(file_.bytes_at(address)).take(module.words.size() * word_size);
  module.places.push_back(stored);
  ByteReader words(stored);
  for (std::uint64_t& word : module.words) word = words.word(word_size);
  for_each_addend(file_, [&](const Elf64_Rela& row, Bytes place) {
    if (row.r_offset - address >= stored.size()) return;
    module.words[(row.r_offset - address) / word_size] = row.r_addend;
    module.places.push_back(place);
  });
  return module;
}

// Its first word is the table's address.
std::optional<GoModule> GoTable::find_module() const {
  if (module_) return module_;
  const std::uint64_t span = row(size()).code_offset - row(0).code_offset;
  for (const std::uint64_t address : pointers_to(file_, address_)) {
    GoModule module = module_at(address);
    if (module.words[GoModule::kHighestPc] - module.words[GoModule::kLowestPc] != span) continue;
    module.places.insert(module.places.end(), {rows_of(0), rows_of(size() - 1)});
    return module;
  }
  return std::nullopt;
}

}  // namespace oprof
