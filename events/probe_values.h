// The values that a probe keeps as labels, and its filter:
//
//   label=VALUE[+VALUE...]        VALUE is NAME[.TYPE]
//   if=TEST[&&TEST...][||...]     TEST is VALUE, then == != < <= > >= or &, then a number or a text
#pragma once

#include <linux/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/spec.h"
#include "libop/model/label.h"

namespace oprof {

namespace bpf {
#include "events/value_layouts.h"
}

inline constexpr std::string_view kResultName = "ret";

enum class ValueForm : std::uint8_t { kDecimal, kHexadecimal, kText };

// What a probe's site offers.
struct ProbeField {
  std::string name;
  bpf::value_place place{};
  ValueForm form = ValueForm::kDecimal;
};

bpf::value_place value_place_of(bpf::value_source source, std::int64_t offset = 0,
                                std::uint16_t base = bpf::kNoRegister);

// Its offset in struct pt_regs, by its assembler's name at any width, without the "%".
std::optional<std::uint16_t> saved_register_offset(std::string_view name);

enum class CallingConvention : std::uint8_t { kC, kC32, kGo };
// arg1, arg2 and so on, as they are at a function's first instruction.
std::vector<ProbeField> argument_fields(CallingConvention convention, bool with_result);

// The lines of a tracepoint's format file.
std::vector<ProbeField> tracepoint_fields(std::string_view format);

class ProbeValues {
 public:
  // Throws Error if the spec's words are bad, or name what is not among the fields.
  ProbeValues(const EventSpec& spec, const std::vector<ProbeField>& fields);

  [[nodiscard]] const bpf::value_reader& reader() const { return reader_; }
  [[nodiscard]] bool reads_arguments() const;
  [[nodiscard]] bool reads_result_text() const;

  // Of all but the result.
  void add_labels(const bpf::probe_values& values, Labels& labels) const;
  // Adds the result's label, and says whether the call passes the filter. `failed` has the
  // alternatives that its arguments ruled out. `text` is what the result points to.
  bool add_result(std::optional<std::uint64_t> result, const __u64* text, std::uint32_t failed,
                  Labels& labels) const;

 private:
  struct Kept {
    std::string key;
    std::size_t value = 0;
    ValueForm form = ValueForm::kDecimal;
  };

  Kept add_value(std::string_view term, const std::vector<ProbeField>& fields, bool as_text);
  void add_test(std::string_view text, const std::vector<ProbeField>& fields);
  [[nodiscard]] bool is_result(std::size_t value) const {
    return reader_.places[value].source == bpf::kTheResult;
  }
  [[nodiscard]] std::string text_of(const Kept& kept, const bpf::probe_values& values) const;

  bpf::value_reader reader_{};
  std::vector<Kept> read_;  // By position.
  std::vector<Kept> labels_;
  std::uint8_t alternative_ = 1;  // Of the next test.
};

}  // namespace oprof
