#include "daemon/parser/parsed_binary.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "libop/base/files.h"
#include "libop/image/content_id.h"

namespace oprof {
namespace {

constexpr std::size_t kTableAlignment = 64;  // Each rule then lies in one cache line.
constexpr std::size_t kLongestFact = 255;

// Each table is its length in bytes, then its rows, padded.
template <typename Row>
void write_table(int fd, std::span<const Row> rows) {
  const std::uint64_t size = rows.size_bytes();
  const std::array<std::uint64_t, kTableAlignment / 8> head = {size};
  write_all(fd, text_of(std::as_bytes(std::span(head))), "the tables of a binary");
  write_all(fd, text_of(std::as_bytes(rows)), "the tables of a binary");
  write_all(fd, std::string(-size % kTableAlignment, '\0'), "the tables of a binary");
}

template <typename Row>
std::span<const Row> read_table(ByteReader& in) {
  const Bytes bytes = in.take(ByteReader(in.take(kTableAlignment)).read<std::uint64_t>());
  in.skip(-bytes.size() % kTableAlignment);
  return {reinterpret_cast<const Row*>(bytes.data()), bytes.size() / sizeof(Row)};
}

std::string_view read_text(ByteReader& in) { return text_of(read_table<std::byte>(in)); }

}  // namespace

void write_binary_tables(const BinaryTables& parts, int fd) {
  const RuleTable rules = parts.rules.table();
  BinaryFacts facts = parts.facts;
  facts.rule_base = rules.base;
  write_table<BinaryFacts>(fd, {&facts, 1});
  for (const std::string* text :
       {&parts.content_id, &parts.build_id, &parts.debuglink, &parts.member_name, &parts.names}) {
    write_table<char>(fd, *text);
  }
  write_table<LoadedSegment>(fd, parts.segments);
  write_table<FunctionEntry>(fd, parts.functions);
  write_table<RuntimeSymbol>(fd, parts.runtime_symbols);
  write_table<FunctionEntry>(fd, parts.variables);
  write_table(fd, rules.blocks);
  write_table(fd, rules.rows);
  write_table(fd, rules.rules);
}

ParsedBinary::ParsedBinary(Bytes bytes) : bytes_(bytes), first_key_(random_word()) {
  ByteReader in(bytes);
  facts_ = ByteReader(read_table<std::byte>(in)).read<BinaryFacts>();
  content_id_ = read_text(in);
  build_id_ = read_text(in);
  debuglink_ = read_text(in);
  member_name_ = read_text(in);
  names_ = read_text(in);
  segments_ = read_table<LoadedSegment>(in);
  functions_ = read_table<FunctionEntry>(in);
  runtime_symbols_ = read_table<RuntimeSymbol>(in);
  variables_ = read_table<FunctionEntry>(in);
  rules_.base = facts_.rule_base;
  rules_.blocks = read_table<std::uint32_t>(in);
  rules_.rows = read_table<std::uint32_t>(in);
  rules_.rules = read_table<Rule>(in);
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
  if (address - row.from >= row.size || row.name_offset > names_.size()) return std::nullopt;
  return NamedCode{row.from, row.size, std::string(names_.substr(row.name_offset, row.name_size))};
}

std::optional<NamedCode> ParsedBinary::function_at(std::uint64_t address) const {
  if (functions_.empty() || address < functions_[0].from) return std::nullopt;
  // The table is cold, so both places where the search may go next are asked for.
  auto last = functions_.begin();
  for (auto rows = std::ssize(functions_); rows > 1;) {
    const auto half = rows / 2;
    rows -= half;
    prefetch(&last[rows / 2]);
    prefetch(&last[half + rows / 2]);
    last += last[half].from <= address ? half : 0;
  }
  const FunctionEntry& row = *last;
  const auto after = last + 1;
  const std::uint64_t start = row.from - row.lead;
  if (address - start >= row.size || row.name_offset > names_.size()) return std::nullopt;
  const std::uint64_t end = start + row.size;
  return NamedCode{start, row.size, std::string(names_.substr(row.name_offset, row.name_size)),
                   after != functions_.end() ? std::min(end, after->from) : end};
}

}  // namespace oprof
