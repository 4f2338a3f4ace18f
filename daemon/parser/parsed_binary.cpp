#include "daemon/parser/parsed_binary.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/image/content_id.h"
#include "libop/image/elf_symbols.h"

namespace oprof {
namespace {

constexpr std::size_t kTableAlignment = 64;  // Each rule then lies in one cache line.
constexpr std::size_t kLongestFact = 255;

constexpr std::size_t kLongestSymbolName = 16 << 10;

void write_table_bytes(int fd, std::uint64_t offset, Bytes bytes) {
  if (lseek(fd, static_cast<off_t>(offset), SEEK_SET) < 0) throw os_error("cannot write a table");
  write_all(fd, text_of(bytes), "the tables of a binary");
}

template <typename Row>
void write_table(TableWriter& out, std::span<const Row> rows) {
  out.append(std::as_bytes(rows));
  out.end_table();
}

template <typename Row>
std::span<const Row> read_table(ByteReader& in) {
  const Bytes bytes = in.take(ByteReader(in.take(kTableAlignment)).read<std::uint64_t>());
  in.skip(-bytes.size() % kTableAlignment);
  return {reinterpret_cast<const Row*>(bytes.data()), bytes.size() / sizeof(Row)};
}

std::string_view read_text(ByteReader& in) { return text_of(read_table<std::byte>(in)); }

}  // namespace

// Each table is its length in bytes, then its rows, padded.
void TableWriter::append(Bytes rows) {
  if (!rows.empty()) write_table_bytes(fd_, start_ + kTableAlignment + size_, rows);
  size_ += rows.size();
}

void TableWriter::end_table() {
  const std::array<std::uint64_t, kTableAlignment / 8> head = {size_};
  const std::array<std::byte, kTableAlignment> padding{};
  write_table_bytes(fd_, start_, std::as_bytes(std::span(head)));
  append(std::span(padding).first(-size_ % kTableAlignment));
  start_ += kTableAlignment + std::exchange(size_, 0);
}

void write_rules(const RuleTable& rules, TableWriter& out) {
  write_table<std::uint64_t>(out, {&rules.base, 1});
  write_table(out, rules.blocks);
  write_table(out, rules.rows);
  write_table(out, rules.rules);
}

void write_binary_tables(const BinaryTables& parts, TableWriter& out) {
  write_table<BinaryFacts>(out, {&parts.facts, 1});
  for (const std::string* text : {&parts.content_id, &parts.build_id, &parts.debuglink,
                                  &parts.member_name, &parts.other_names}) {
    write_table<char>(out, *text);
  }
  write_table<std::uint32_t>(out, parts.name_frame_ends);
  write_table<LoadedSegment>(out, parts.segments);
  write_table<AddressRange>(out, parts.copy.always);
  write_table<AddressRange>(out, parts.copy.divided);
  write_table<UnitPlace>(out, parts.copy.units);
  write_table<RuntimeSymbol>(out, parts.runtime_symbols);
  write_table<FunctionEntry>(out, parts.variables);
  write_table<ResumedFunction>(out, parts.resumed);
}

ParsedBinary::ParsedBinary(Bytes bytes) : bytes_(bytes), first_key_(random_word()) {
  ByteReader in(bytes);
  rules_.base = ByteReader(read_table<std::byte>(in)).read<std::uint64_t>();
  rules_.blocks = read_table<std::uint32_t>(in);
  rules_.rows = read_table<std::uint16_t>(in);
  rules_.rules = read_table<Rule>(in);
  names_.frames = read_table<std::byte>(in);
  functions_ = read_table<FunctionEntry>(in);
  facts_ = ByteReader(read_table<std::byte>(in)).read<BinaryFacts>();
  content_id_ = read_text(in);
  build_id_ = read_text(in);
  debuglink_ = read_text(in);
  member_name_ = read_text(in);
  other_names_ = read_text(in);
  names_.frame_ends = read_table<std::uint32_t>(in);
  segments_ = read_table<LoadedSegment>(in);
  report_ranges_ = read_table<AddressRange>(in);
  divided_sections_ = read_table<AddressRange>(in);
  units_ = read_table<UnitPlace>(in);
  runtime_symbols_ = read_table<RuntimeSymbol>(in);
  variables_ = read_table<FunctionEntry>(in);
  resumed_ = read_table<ResumedFunction>(in);
  if (!in.ok()) segments_ = {};
}

std::unique_ptr<ParsedBinary> ParsedBinary::map(int memfd) {
  struct stat status {};
  if (fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) != 0 ||
      fstat(memfd, &status) != 0) {
    return nullptr;
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, memfd, 0);
  if (memory == MAP_FAILED) return nullptr;
  std::unique_ptr<ParsedBinary> parsed(
      new ParsedBinary({static_cast<const std::byte*>(memory), size}));
  if (parsed->segments_.empty()) return nullptr;
  return parsed;
}

ParsedBinary::~ParsedBinary() { munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size()); }

void ParsedBinary::describe(Image& image) const {
  // The ids become parts of paths.
  if (is_hex_id(content_id_)) image.content_id = content_id_.substr(0, kLongestFact);
  if (is_hex_id(build_id_)) image.build_id = build_id_.substr(0, kLongestFact);
  image.debuglink = base_name(debuglink_.substr(0, kLongestFact));
  image.debuglink_crc = facts_.debuglink_crc;
  image.machine = facts_.machine;
  image.names = std::min(facts_.names, NameSource::kDebugFile);
  if (facts_.file_offset == 0) return;
  image.file_size = std::min(image.file_size, facts_.file_size);
  const bool fit_for_path = !member_name_.empty() && member_name_.size() <= kLongestFact &&
                            member_name_.find("..") == std::string_view::npos &&
                            member_name_.find('\0') == std::string_view::npos;
  image.path +=
      fit_for_path ? fmt::format("!/{}", member_name_) : fmt::format("@{:#x}", facts_.file_offset);
}

const RuntimeSymbol* ParsedBinary::runtime_symbol(std::string_view name) const {
  const auto found = std::ranges::find(runtime_symbols_, name, &RuntimeSymbol::name);
  return found != runtime_symbols_.end() ? &*found : nullptr;
}

std::uint64_t ParsedBinary::address_of_mapping(std::uint64_t file_offset,
                                               std::uint64_t size) const {
  const auto mapped = std::ranges::find_if(segments_, [&](const LoadedSegment& segment) {
    return segment.file_offset < file_offset + size &&
           file_offset < segment.file_offset + segment.size;
  });
  const LoadedSegment& segment = mapped != segments_.end() ? *mapped : segments_.front();
  return segment.address + (file_offset - segment.file_offset);
}

std::optional<NamedCode> ParsedBinary::variable_at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(variables_, address, {}, &FunctionEntry::from);
  if (after == variables_.begin()) return std::nullopt;
  const FunctionEntry& row = after[-1];
  if (address - row.from >= row.size) return std::nullopt;
  return NamedCode{row.from, row.size, name_of(row)};
}

std::string ParsedBinary::name_of(const FunctionEntry& row) const {
  if (row.name_offset < names_.size()) {
    return std::string(without_version(names_.name_at(row.name_offset, kLongestSymbolName)));
  }
  const std::uint64_t offset = row.name_offset - names_.size();
  if (offset >= other_names_.size()) return {};
  const std::string_view name = other_names_.substr(offset, kLongestSymbolName);
  return std::string(name.substr(0, name.find('\0')));
}

AddressRange ParsedBinary::place_of(AddressRange code, std::uint64_t address) const {
  for (const LoadedSegment& segment : segments_) {
    if (address - segment.address >= segment.size) continue;
    const std::uint64_t shift = segment.file_offset - facts_.file_offset - segment.address;
    return {std::max(code.start, segment.address) + shift,
            std::min(code.end, segment.address + segment.size) + shift};
  }
  return {};
}

const FunctionEntry* ParsedBinary::row_at(std::uint64_t address) const {
  if (functions_.empty() || address < functions_[0].from) return nullptr;
  // The table is cold, so both places where the search may go next are asked for.
  auto last = functions_.begin();
  for (auto rows = std::ssize(functions_); rows > 1;) {
    const auto half = rows / 2;
    rows -= half;
    prefetch(&last[rows / 2]);
    prefetch(&last[half + rows / 2]);
    last += last[half].from <= address ? half : 0;
  }
  return address - start_of(*last) < last->size ? &*last : nullptr;
}

std::uint64_t ParsedBinary::start_of(const FunctionEntry& row) const {
  const auto found = std::ranges::lower_bound(resumed_, row.from, {}, &ResumedFunction::from);
  return found != resumed_.end() && found->from == row.from ? found->start : row.from;
}

NamedCode ParsedBinary::extent_of(const FunctionEntry& row) const {
  const std::uint64_t start = start_of(row);
  const std::uint64_t end = start + row.size;
  return {start, row.size, "", &row != &functions_.back() ? std::min(end, (&row)[1].from) : end};
}

std::optional<NamedCode> ParsedBinary::extent_at(std::uint64_t address) const {
  const FunctionEntry* row = row_at(address);
  return row != nullptr ? std::optional(extent_of(*row)) : std::nullopt;
}

std::optional<NamedCode> ParsedBinary::function_at(std::uint64_t address) const {
  const FunctionEntry* row = row_at(address);
  if (row == nullptr) return std::nullopt;
  NamedCode code = extent_of(*row);
  code.name = name_of(*row);
  return code;
}

}  // namespace oprof
