#include "events/usdt.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "libop/base/error.h"
#include "libop/base/text.h"
#include "libop/image/symbol_table.h"

namespace oprof {
namespace {

struct UsdtNote {
  std::uint64_t address = 0;
  std::uint64_t semaphore = 0;  // The program skips the probe while the number there is 0.
  std::string provider;
  std::string name;
  std::string_view arguments;
};

std::vector<UsdtNote> usdt_notes(const ElfFile& file) {
  constexpr std::uint32_t kProbeNote = 3;
  std::vector<UsdtNote> notes;
  const ElfSection* section = file.section(".note.stapsdt");
  const ElfSection* base = file.section(".stapsdt.base");
  for (ByteReader in(section != nullptr ? file.content(*section) : Bytes()); !in.at_end();) {
    const std::uint64_t name_size = in.read<std::uint32_t>();
    const std::uint64_t size = in.read<std::uint32_t>();
    const auto type = in.read<std::uint32_t>();
    in.skip((name_size + 3) / 4 * 4);
    ByteReader body(in.take((size + 3) / 4 * 4));
    UsdtNote note{body.word(file.word_size())};
    // The file may have been moved since it was linked.
    const std::uint64_t linked_base = body.word(file.word_size());
    const std::uint64_t shift = base != nullptr ? base->address - linked_base : 0;
    note.address += shift;
    note.semaphore = body.word(file.word_size());
    if (note.semaphore != 0) note.semaphore += shift;
    note.provider = body.c_string();
    note.name = body.c_string();
    note.arguments = body.c_string();
    if (body.ok() && type == kProbeNote) notes.push_back(std::move(note));
  }
  return notes;
}

// A sum of numbers and symbols, such as "-8" or "table+16".
std::optional<std::int64_t> displacement_of(std::string_view text, const ElfFile& file) {
  std::uint64_t sum = 0;
  for (const std::string_view term : split(text, '+')) {
    const bool negative = term.starts_with('-');
    if (const auto number = parse_unsigned(term.substr(negative ? 1 : 0))) {
      sum += negative ? 0 - *number : *number;
    } else if (!term.empty()) {
      const std::vector<NamedSymbol> symbols = defined_symbols(file);
      if (std::ranges::count(symbols, term, &NamedSymbol::name) == 0) return std::nullopt;
      sum += std::ranges::find(symbols, term, &NamedSymbol::name)->address;
    }
  }
  return static_cast<std::int64_t>(sum);
}

// In the assembler's words: "%eax", "$5", "-8(%rbp,%rax,4)" or "table(%rip)" on x86, and "x0", "5"
// or "[sp, 8]" on aarch64.
std::optional<bpf::value_place> usdt_operand(std::string_view text, const UsdtNote& note,
                                             const ElfFile& file) {
  const auto register_of = [](std::string_view name) {
    return saved_register_offset(trim(name).substr(trim(name).starts_with('%') ? 1 : 0));
  };
  if (const auto whole = register_of(text)) return value_place_of(bpf::kTheAddress, 0, *whole);
  const std::size_t open = text.find_first_of("([");
  if (open == std::string_view::npos) {
    const auto constant = displacement_of(text.substr(text.starts_with('$') ? 1 : 0), file);
    if (!constant || text.find_first_not_of("$-0123456789") != text.npos) return std::nullopt;
    return value_place_of(bpf::kTheAddress, *constant);
  }
  const auto parts = split(text.substr(open + 1, text.size() - open - 2), ',');
  const bool offset_follows = text[open] == '[' && parts.size() > 1;
  const auto offset = displacement_of(offset_follows ? trim(parts[1]) : text.substr(0, open), file);
  const auto base = register_of(parts[0]);
  if (!offset || (!base && !parts[0].empty())) return std::nullopt;
  bpf::value_place place =
      value_place_of(bpf::kAtTheAddress, *offset, base.value_or(bpf::kNoRegister));
  if (parts[0] == "%rip") place.offset -= static_cast<std::int64_t>(note.address);
  if (offset_follows || parts.size() == 1) return place;
  const auto index = register_of(parts[1]);
  if (!index) return std::nullopt;
  place.index = *index;
  place.scale = static_cast<__u8>(parts.size() > 2 ? parse_unsigned(parts[2]).value_or(1) : 1);
  return place;
}

// Each is SIZE@OPERAND, with a negative size if it is signed. Floating point is left out.
std::vector<ProbeField> usdt_fields(const UsdtNote& note, const ElfFile& file) {
  std::vector<std::string> arguments;
  for (const std::string_view word : split_words(note.arguments)) {
    if (arguments.empty() || !arguments.back().ends_with(',')) arguments.emplace_back();
    arguments.back() += word;
  }
  std::vector<ProbeField> fields;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const auto parts = split(arguments[at], '@');
    const bool is_signed = parts[0].starts_with('-');
    const std::uint64_t size = parse_unsigned(parts[0].substr(is_signed ? 1 : 0)).value_or(0);
    auto place = parts.size() == 2 ? usdt_operand(parts[1], note, file) : std::nullopt;
    if (!place || size == 0 || size > 8) continue;
    place->size = static_cast<__u8>(size);
    place->sign = is_signed ? bpf::kSignedValue : bpf::kUnsignedValue;
    fields.push_back({fmt::format("arg{}", at + 1), *place});
  }
  return fields;
}

}  // namespace

ProbePlan plan_usdt(const EventSpec& spec) {
  ProbePlan plan{.file = ProbedFile::open(spec.words[0])};
  const ElfFile& file = plan.file->elf;
  std::set<std::string> others;
  for (const UsdtNote& note : usdt_notes(file)) {
    // A note outlives code that the linker has discarded.
    const auto offset = file.offset_of(note.address);
    if (!offset || file.code_section_at(note.address) == nullptr) continue;
    const std::string name = fmt::format("{}:{}", note.provider, note.name);
    if (!glob_matches(spec.words[1], note.provider) || !glob_matches(spec.words[2], note.name)) {
      others.insert(name);
      continue;
    }
    if (plan.sites.size() == kMostProbedFunctions) {
      throw Error(fmt::format("More than {} probes in {} match", kMostProbedFunctions, file.name()),
                  "give a narrower glob");
    }
    const auto place = static_cast<std::uint16_t>(plan.sites.size());
    plan.sites.push_back({*offset, bpf::kSiteHit, 0, place, place,
                          note.semaphore != 0 ? file.offset_of(note.semaphore).value_or(0) : 0});
    plan.functions.push_back({{name}});
    plan.values.emplace_back(spec, usdt_fields(note, file));
  }
  if (!plan.sites.empty()) return plan;
  throw Error(
      fmt::format("Cannot find the USDT probe {}:{} in {}", spec.words[1], spec.words[2],
                  file.name()),
      others.empty() ? "it has none" : "it has " + join({others.begin(), others.end()}, ", "));
}

}  // namespace oprof
