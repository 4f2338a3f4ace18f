#include "events/probe_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kLongestText = 8 * bpf::kTextWords - 1;

struct ValueType {
  std::string_view name;
  std::uint8_t size;  // 0 for the field's own.
  bpf::value_sign sign;
  ValueForm form;
};

constexpr ValueType kValueTypes[] = {{"int", 4, bpf::kSignedValue, ValueForm::kDecimal},
                                     {"uint", 4, bpf::kUnsignedValue, ValueForm::kDecimal},
                                     {"long", 0, bpf::kSignedValue, ValueForm::kDecimal},
                                     {"ulong", 0, bpf::kUnsignedValue, ValueForm::kDecimal},
                                     {"hex", 0, bpf::kUnsignedValue, ValueForm::kHexadecimal},
                                     {"str", 0, bpf::kUnsignedValue, ValueForm::kText}};

// The longer ones first.
constexpr std::pair<std::string_view, int> kOperators[] = {{"==", bpf::kIsEqual},
                                                           {"!=", bpf::kIsLess | bpf::kIsGreater},
                                                           {"<=", bpf::kIsLess | bpf::kIsEqual},
                                                           {">=", bpf::kIsGreater | bpf::kIsEqual},
                                                           {"<", bpf::kIsLess},
                                                           {">", bpf::kIsGreater},
                                                           {"&", bpf::kSharesBits},
                                                           {"=", bpf::kIsEqual}};

std::vector<std::string_view> split_outside_quotes(std::string_view text, std::string_view mark) {
  std::vector<std::string_view> parts;
  std::size_t begin = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    quoted = quoted != (text[at] == '"');
    if (quoted || !text.substr(at).starts_with(mark)) continue;
    parts.push_back(text.substr(begin, at - begin));
    begin = at + mark.size();
    at = begin - 1;
  }
  parts.push_back(text.substr(begin));
  return parts;
}

std::optional<std::uint64_t> parse_operand(std::string_view text) {
  const bool negative = text.starts_with('-');
  const auto number = parse_unsigned(to_lower(text.substr(negative ? 1 : 0)));
  return number && negative ? std::optional(0 - *number) : number;
}

ProbeField typed_field(std::string_view term, const std::vector<ProbeField>& fields) {
  const std::string_view name = term.substr(0, term.find('.'));
  const auto known = std::ranges::find(fields, name, &ProbeField::name);
  if (known == fields.end()) {
    std::vector<std::string> names(fields.size());
    std::ranges::transform(fields, names.begin(), &ProbeField::name);
    throw Error(fmt::format("The probe has no value called \"{}\"", name),
                name == kResultName ? "only calls:FILE:GLOB sees a function's result"
                : names.empty()     ? "it has none"
                                    : "choose from " + join(names, ", "));
  }
  ProbeField field = *known;
  if (name.size() == term.size()) return field;
  const auto* type = std::ranges::find(kValueTypes, term.substr(name.size() + 1), &ValueType::name);
  if (type == std::end(kValueTypes)) {
    throw Error(fmt::format("The value {} has an unknown type", term),
                "end it with .int, .uint, .long, .ulong, .hex or .str");
  }
  const bool is_array =
      field.place.source == bpf::kFieldAddress || field.place.source == bpf::kLocatedField;
  if (is_array && type->form != ValueForm::kText) {
    throw Error(fmt::format("The value {} is a text", name), "leave out its type");
  }
  if (type->size != 0) field.place.size = std::min(field.place.size, type->size);
  field.place.sign = type->sign;
  field.form = type->form;
  return field;
}

void set_text_operand(bpf::value_test& test, std::string_view operand) {
  const bool is_prefix = operand.ends_with('*');
  operand.remove_suffix(is_prefix ? 1 : 0);
  if (operand.size() >= kLongestText || operand.find('*') != std::string_view::npos) {
    throw Error(fmt::format("Cannot compare with the text {}", operand),
                fmt::format("give up to {} bytes, with a * only at the end", kLongestText - 1));
  }
  std::memcpy(test.text, operand.data(), operand.size());
  std::memset(test.text_mask, 0xff, operand.size() + (is_prefix ? 0 : 1));
}

}  // namespace

bpf::value_place value_place_of(bpf::value_source source, std::int64_t offset, std::uint16_t base) {
  return {.offset = offset,
          .base = base,
          .index = bpf::kNoRegister,
          .source = static_cast<__u8>(source),
          .size = 8};
}

std::optional<std::uint16_t> saved_register_offset(std::string_view name) {
#if defined(__aarch64__)
  if (name == "sp") return 8 * 31;
  if (!name.starts_with('x') && !name.starts_with('w')) return std::nullopt;
  const auto number = parse_unsigned(name.substr(1), 10);
  if (number && *number < 31) return static_cast<std::uint16_t>(8 * *number);
#else
  // In the order of struct pt_regs.
  constexpr std::string_view kNames[] = {"r15", "r14", "r13", "r12", "bp", "bx", "r11",
                                         "r10", "r9",  "r8",  "ax",  "cx", "dx", "si",
                                         "di",  "",    "ip",  "",    "",   "sp"};
  for (std::size_t place = 0; place < std::size(kNames); ++place) {
    const std::string_view known = kNames[place];
    if (known.empty()) continue;
    const std::string forms = known[0] == 'r'
                                  ? fmt::format("{0} {0}d {0}w {0}b", known)
                                  : fmt::format("r{0} e{0} {0} {1}l", known,
                                                known[1] == 'x' ? known.substr(0, 1) : known);
    if (std::ranges::count(split_words(forms), name) != 0) {
      return static_cast<std::uint16_t>(8 * place);
    }
  }
#endif
  return std::nullopt;
}

std::vector<ProbeField> argument_fields(CallingConvention convention, bool with_result) {
  constexpr std::size_t kArguments = 8;
#if defined(__aarch64__)
  const std::string_view names = "x0 x1 x2 x3 x4 x5 x6 x7";
#else
  const std::string_view names = convention == CallingConvention::kGo  ? "ax bx cx di si r8 r9 r10"
                                 : convention == CallingConvention::kC ? "di si dx cx r8 r9"
                                                                       : "";
#endif
  const std::vector<std::string_view> registers = split_words(names);
  const std::uint8_t word = convention == CallingConvention::kC32 ? 4 : 8;
  const auto offset_of = [](std::string_view name) {
    return saved_register_offset(name).value_or(0);
  };
  std::vector<ProbeField> fields(kArguments);
  for (std::size_t at = 0; at < kArguments; ++at) {
    // The rest lie on the stack, above the return address.
    const auto above = static_cast<std::int64_t>(word * (at + 1 - registers.size()));
    fields[at] = {fmt::format("arg{}", at + 1),
                  at < registers.size()
                      ? value_place_of(bpf::kTheAddress, 0, offset_of(registers[at]))
                      : value_place_of(bpf::kAtTheAddress, above, offset_of("sp"))};
  }
  if (with_result) fields.push_back({std::string(kResultName), value_place_of(bpf::kTheResult)});
  for (ProbeField& field : fields) {
    field.place.size = word;
    field.place.sign = bpf::kIntIfItFits;
  }
  return fields;
}

// A line is "field:const char * filename; offset:24; size:8; signed:0;".
std::vector<ProbeField> tracepoint_fields(std::string_view format) {
  std::vector<ProbeField> fields;
  for (const std::string_view line : split(format, '\n')) {
    std::vector<std::string_view> parts = split(trim(line), ';');
    if (parts.size() < 4 || !parts[0].starts_with("field:")) continue;
    for (std::string_view& part : parts) part.remove_prefix(part.find(':') + 1);
    const std::string_view type = trim(parts[0].substr(0, parts[0].rfind(' ')));
    const std::string_view declared = parts[0].substr(parts[0].rfind(' ') + 1);
    const auto offset = static_cast<std::int64_t>(parse_unsigned(parts[1]).value_or(0));
    ProbeField field{std::string(declared.substr(0, declared.find('['))),
                     value_place_of(bpf::kInField, offset)};
    const bool is_array = field.name != declared || type.ends_with(']');
    const std::uint64_t size = parse_unsigned(parts[2]).value_or(0);
    if (type == "__data_loc char[]" || (is_array && type == "char")) {
      field.place.source = type == "char" ? bpf::kFieldAddress : bpf::kLocatedField;
      field.form = ValueForm::kText;
    } else if (is_array || size > 8 || field.name.starts_with("common_")) {
      continue;
    } else {
      // A system call's arguments are all said to be unsigned long, whatever their types.
      const bool is_int = type == "int" || type == "const int" || type == "pid_t";
      field.place.size = is_int || type == "unsigned int" ? 4 : static_cast<__u8>(size);
      const bool is_signed = is_int || parts[3] == "1" || type.ends_with("off_t") || type == "long";
      field.place.sign = is_signed ? bpf::kSignedValue : bpf::kUnsignedValue;
      if (type.ends_with('*')) field.form = ValueForm::kHexadecimal;
      if (type == "const char *" && field.name != "buf") field.form = ValueForm::kText;
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

ProbeValues::ProbeValues(const EventSpec& spec, const std::vector<ProbeField>& fields) {
  for (const std::string_view term : split(spec.labels, '+')) {
    if (spec.labels.empty()) break;
    Kept kept = add_value(trim(term), fields, /*as_text=*/false);
    if (std::ranges::count(labels_, kept.key, &Kept::key) != 0) {
      throw Error(fmt::format("The label {} is asked for twice", kept.key));
    }
    labels_.push_back(std::move(kept));
  }
  if (spec.filter.empty()) return;
  for (const std::string_view alternative : split_outside_quotes(spec.filter, "||")) {
    for (const std::string_view test : split_outside_quotes(alternative, "&&")) {
      add_test(trim(test), fields);
    }
    reader_.alternatives |= alternative_;
    alternative_ <<= 1;
  }
}

ProbeValues::Kept ProbeValues::add_value(std::string_view term,
                                         const std::vector<ProbeField>& fields, bool as_text) {
  ProbeField field = typed_field(term, fields);
  if (as_text && field.form != ValueForm::kText) field = typed_field(field.name + ".str", fields);
  const auto is_text = [](const Kept& kept) { return kept.form == ValueForm::kText; };
  Kept kept{field.name, read_.size(), field.form};
  for (const Kept& other : read_) {
    const bpf::value_place& place = reader_.places[other.value];
    if (other.key == kept.key && other.form == kept.form && place.size == field.place.size &&
        place.sign == field.place.sign) {
      return other;
    }
  }
  if (is_text(kept)) field.place.text = 1 + std::ranges::count_if(read_, is_text);
  if (read_.size() == bpf::kMostValues || field.place.text > bpf::kMostTexts) {
    throw Error(fmt::format("A probe reads at most {} values, of which {} may be texts",
                            int{bpf::kMostValues}, int{bpf::kMostTexts}));
  }
  reader_.places[reader_.value_count++] = field.place;
  return read_.emplace_back(std::move(kept));
}

void ProbeValues::add_test(std::string_view text, const std::vector<ProbeField>& fields) {
  const auto bad_test = [text](const std::string& fix) {
    return Error(fmt::format("Invalid test \"{}\"", text), fix);
  };
  const std::size_t at = std::min(text.find_first_of("=!<>&"), text.size());
  const auto* relation = std::ranges::find_if(
      kOperators, [&](const auto& known) { return text.substr(at).starts_with(known.first); });
  std::string_view operand;
  if (relation != std::end(kOperators)) operand = trim(text.substr(at + relation->first.size()));
  const bool quoted = operand.size() >= 2 && operand.starts_with('"') && operand.ends_with('"');
  const auto number = parse_operand(operand);
  const std::string_view term = trim(text.substr(0, at));
  if (operand.empty() || term.empty() || term.starts_with('(')) {
    throw bad_test(
        "write a value, then == != < <= > >= or &, then a number or a \"text\"; join tests with "
        "&& and ||, without parentheses");
  }
  if (reader_.test_count == bpf::kMostTests) {
    throw Error(fmt::format("A filter has at most {} tests", int{bpf::kMostTests}));
  }
  const Kept kept = add_value(term, fields, quoted);
  bpf::value_test& test = reader_.tests[reader_.test_count++];
  test = {.number = number.value_or(0),
          .value = static_cast<__u8>(kept.value),
          .relations = static_cast<__u8>(relation->second),
          .alternative = alternative_};
  if (kept.form != ValueForm::kText) {
    if (!number) throw bad_test("give a whole number, or a text in double quotes");
    if (operand.starts_with('-') && reader_.places[kept.value].sign == bpf::kUnsignedValue) {
      throw bad_test(fmt::format("the value is unsigned: write {0}.int or {0}.long", kept.key));
    }
  } else if (relation->first.find_first_of("<>&") == std::string_view::npos) {
    set_text_operand(test, quoted ? operand.substr(1, operand.size() - 2) : operand);
  } else {
    throw bad_test("compare a text with == or !=");
  }
}

bool ProbeValues::reads_arguments() const {
  return std::ranges::any_of(read_, [&](const Kept& kept) { return !is_result(kept.value); });
}

bool ProbeValues::reads_result_text() const {
  return std::ranges::any_of(read_, [&](const Kept& kept) {
    return is_result(kept.value) && kept.form == ValueForm::kText;
  });
}

std::string ProbeValues::text_of(const Kept& kept, const bpf::probe_values& values) const {
  const bpf::value_place& place = reader_.places[kept.value];
  const std::uint64_t number = values.numbers[kept.value];
  if (kept.form == ValueForm::kHexadecimal) return fmt::format("{:#x}", number);
  if (kept.form == ValueForm::kDecimal) {
    return place.sign == bpf::kUnsignedValue ? std::to_string(number)
                                             : std::to_string(static_cast<std::int64_t>(number));
  }
  if (number == 0) return "[null]";
  const char* bytes = reinterpret_cast<const char*>(values.texts[place.text - 1]);
  const std::string text(bytes, strnlen(bytes, kLongestText));
  return text.empty() ? "[empty]" : text.size() == kLongestText ? text + "..." : text;
}

void ProbeValues::add_labels(const bpf::probe_values& values, Labels& labels) const {
  for (const Kept& kept : labels_) {
    if (!is_result(kept.value)) labels.emplace_back(kept.key, text_of(kept, values));
  }
}

bool ProbeValues::add_result(std::optional<std::uint64_t> result, const __u64* text,
                             std::uint32_t failed, Labels& labels) const {
  if (read_.empty()) return true;
  if (result) {
    bpf::probe_values values{};
    for (const Kept& kept : read_) {
      const bpf::value_place& place = reader_.places[kept.value];
      values.numbers[kept.value] = bpf::narrowed_value(&place, *result);
      if (place.text != 0) std::copy_n(text, bpf::kTextWords, values.texts[place.text - 1]);
    }
    failed |= bpf::failed_alternatives(&reader_, &values, /*of_result=*/1);
    for (const Kept& kept : labels_) {
      if (is_result(kept.value)) labels.emplace_back(kept.key, text_of(kept, values));
    }
  } else {
    for (const bpf::value_test& test : std::span(reader_.tests, reader_.test_count)) {
      if (is_result(test.value)) failed |= test.alternative;
    }
  }
  return reader_.test_count == 0 || failed != reader_.alternatives;
}

}  // namespace oprof
