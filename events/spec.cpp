#include "events/spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <utility>

#include "events/resolve.h"
#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

struct Prefix {
  std::string_view word;
  EventSource source;
  std::size_t operands;
  std::string_view form;
};

constexpr Prefix kPrefixes[] = {
    {"trace", EventSource::kTracepoint, 2, "trace:SUBSYSTEM:EVENT"},
    {"uprobe", EventSource::kUprobe, 2, "uprobe:PATH:SYMBOL"},
    {"kprobe", EventSource::kKprobe, 1, "kprobe:SYMBOL"},
    {"mem", EventSource::kWatchpoint, 1, "mem:ADDRESS[/LENGTH][:rwx]"},
    {"calls", EventSource::kCalls, 2, "calls:FILE:GLOB, or calls:kernel:GLOB"},
    {"usdt", EventSource::kUsdt, 2, "usdt:PATH:[PROVIDER:]NAME"},
};
constexpr std::string_view kEscaped = ":,\\";

bool starts_with_digit(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0;
}

bool made_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

// "::" joins the parts of a symbol, but before a digit or the end it is an empty field.
bool is_scope_operator(std::string_view rest) {
  return rest.size() > 2 && rest.starts_with("::") && rest[2] != ':' &&
         !starts_with_digit(rest.substr(2));
}

std::vector<std::string> split_fields(std::string_view text) {
  std::vector<std::string> fields(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && at + 1 < text.size() &&
        kEscaped.find(text[at + 1]) != std::string_view::npos) {
      fields.back() += text[++at];
    } else if (is_scope_operator(text.substr(at))) {
      fields.back() += "::";
      ++at;
    } else if (text[at] == ':') {
      fields.emplace_back();
    } else {
      fields.back() += text[at];
    }
  }
  return fields;
}

std::string escape_field(std::string_view word) {
  std::string escaped;
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (at > 0 && is_scope_operator(word.substr(at))) {
      escaped += word[at++];
    } else if (kEscaped.find(word[at]) != std::string_view::npos) {
      escaped += '\\';
    }
    escaped += word[at];
  }
  return escaped;
}

std::string prefix_of(EventSource source) {
  for (const Prefix& prefix : kPrefixes) {
    if (prefix.source == source) return std::string(prefix.word) + ":";
  }
  return {};
}

class SpecParser {
 public:
  SpecParser(std::string_view text, const SpecSyntax& syntax)
      : text_(text), syntax_(syntax), fields_(split_fields(text)) {}

  EventSpec parse() {
    read_option("label=", "+", spec_.labels);
    read_option("if=", "", spec_.filter);
    read_name();
    read_words_after_name();
    if (syntax_.has_count) read_count(take());
    if (syntax_.has_count || spec_.unit_mask.empty()) read_unit_mask(take());
    read_mode(take(), "kernel", spec_.kernel);
    read_mode(take(), "user", spec_.user);
    if (next_ < fields_.size()) throw Error(fmt::format("Too many fields in {}", text_), form());
    if (!spec_.kernel && !spec_.user) {
      throw Error(fmt::format("Event {} leaves out both kernel and user mode", spec_.name()),
                  "set at least one of its last two fields to 1");
    }
    return spec_;
  }

 private:
  std::string take() { return next_ < fields_.size() ? fields_[next_++] : std::string(); }
  [[nodiscard]] std::string_view peek() const {
    return next_ < fields_.size() ? fields_[next_] : std::string_view();
  }
  [[nodiscard]] std::string form() const {
    return syntax_.has_count ? "write NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]]"
                             : "write NAME[:UNITMASK[:KERNEL[:USER]]], with no count";
  }

  // It may stand anywhere after the name. `joiner` is empty if it may stand only once.
  void read_option(std::string_view key, std::string_view joiner, std::string& value) {
    for (auto field = fields_.begin() + 1; field != fields_.end();) {
      if (!field->starts_with(key)) {
        ++field;
        continue;
      }
      if (field->size() == key.size() || (!value.empty() && joiner.empty())) {
        throw Error(fmt::format("Event {} has an empty or a second {}", text_, key),
                    "write it as in label=arg1+ret:if=arg1>9&&ret<0");
      }
      value.append(value.empty() ? "" : joiner).append(field->substr(key.size()));
      field = fields_.erase(field);
    }
  }

  void read_name() {
    const std::string first = take();
    if (first.empty()) throw Error(fmt::format("Event '{}' has no name", text_), form());
    for (const Prefix& prefix : kPrefixes) {
      if (equals_ignoring_case(first, prefix.word)) return read_operands(prefix);
    }
    spec_.words = {first};
    if (syntax_.is_tracepoint && !peek().empty() && !made_of(peek(), "0123456789") &&
        syntax_.is_tracepoint(first, fields_[next_])) {
      spec_.source = EventSource::kTracepoint;
      spec_.words.push_back(take());
    }
  }

  void read_operands(const Prefix& prefix) {
    spec_.source = prefix.source;
    while (spec_.words.size() < prefix.operands) {
      spec_.words.push_back(take());
      if (spec_.words.back().empty()) {
        throw Error(fmt::format("Event {} is incomplete", text_),
                    fmt::format("write {}", prefix.form));
      }
    }
    if (prefix.source == EventSource::kWatchpoint) {
      spec_.words.push_back(made_of(to_lower(peek()), "rwx") ? to_lower(take()) : "rw");
    } else if (prefix.source == EventSource::kUsdt) {
      const bool has_provider = !peek().empty() && !starts_with_digit(peek());
      spec_.words.push_back(has_provider ? take() : std::exchange(spec_.words[1], "*"));
    }
  }

  // perf's modifiers and libpfm4's unit masks.
  void read_words_after_name() {
    while (!peek().empty() && !starts_with_digit(peek())) {
      const std::string word = take();
      if (made_of(word, "ukpP")) {
        read_modifiers(word);
      } else {
        spec_.unit_mask += (spec_.unit_mask.empty() ? "" : "+") + word;
        spec_.mask_before_count = syntax_.has_count;
      }
    }
  }

  void read_modifiers(std::string_view word) {
    const auto times = [word](char letter) { return std::count(word.begin(), word.end(), letter); };
    if (times('u') + times('k') > 0) {
      spec_.user = times('u') > 0;
      spec_.kernel = times('k') > 0;
    }
    if (times('p') > 0) spec_.precision = static_cast<int>(std::min<long>(times('p'), 3));
    if (times('P') > 0) spec_.precision = kBestPrecision;
  }

  void read_count(std::string_view field) {
    if (field.empty()) return;
    spec_.count_is_rate = to_lower(field).ends_with("hz");
    const auto count =
        parse_unsigned(field.substr(0, field.size() - (spec_.count_is_rate ? 2 : 0)));
    if (!count || *count > std::numeric_limits<std::int64_t>::max() ||
        (spec_.count_is_rate && *count == 0)) {
      throw Error(fmt::format("Invalid count for event {}: {}", spec_.name(), field),
                  "give the events per sample, such as 100000, or a rate, such as 997Hz");
    }
    spec_.count = *count;
  }

  void read_unit_mask(const std::string& field) {
    const auto number = unit_mask_number(field);
    if (field.empty() || number == 0U) return;
    if (starts_with_digit(field) && !number) {
      throw Error(fmt::format("Invalid unit mask {} for event {}", field, spec_.name()), form());
    }
    if (!spec_.unit_mask.empty()) {
      throw Error(fmt::format("Event {} has two unit masks", text_), form());
    }
    spec_.unit_mask = field;
  }

  void read_mode(std::string_view field, std::string_view mode, bool& wanted) const {
    if (field.empty()) return;
    if (field != "0" && field != "1") {
      throw Error(fmt::format("Invalid {} field {} for event {}: it must be 0 or 1", mode, field,
                              spec_.name()),
                  form());
    }
    wanted = wanted && field == "1";
  }

  std::string_view text_;
  const SpecSyntax& syntax_;
  std::vector<std::string> fields_;
  std::size_t next_ = 0;
  EventSpec spec_;
};

// Within "cpu/event=0x3c,umask=1/", a comma does not end the spec.
bool has_open_terms(std::string_view spec) {
  return spec.find('/') < spec.find(':') && std::count(spec.begin(), spec.end(), '/') == 1;
}

}  // namespace

std::string EventSpec::name() const {
  return (source == EventSource::kTracepoint ? "" : prefix_of(source)) + join(words, ":") +
         (filter.empty() ? "" : ":if=" + filter);
}

std::string EventSpec::text(bool with_count) const {
  std::vector<std::string> fields;
  fields.reserve(words.size() + 7);
  for (const std::string& word : words) fields.push_back(escape_field(word));
  if (!labels.empty()) fields.push_back("label=" + escape_field(labels));
  if (!filter.empty()) fields.push_back("if=" + escape_field(filter));
  if (precision > 0) {
    fields.push_back(precision == kBestPrecision ? "P" : std::string(precision, 'p'));
  }
  if (with_count) fields.push_back(fmt::format("{}{}", count, count_is_rate ? "Hz" : ""));
  fields.push_back(unit_mask.empty() ? "0" : escape_field(unit_mask));
  return fmt::format("{}{}:{:d}:{:d}", prefix_of(source), join(fields, ":"), kernel, user);
}

EventSpec parse_event_spec(std::string_view text, const SpecSyntax& syntax) {
  return SpecParser(trim(text), syntax).parse();
}

bool is_glob(std::string_view word) { return word.find_first_of("*?[") != std::string_view::npos; }

std::optional<std::uint64_t> unit_mask_number(std::string_view mask) {
  const bool octal = mask.starts_with('0') && made_of(mask, "0123456789");
  return parse_unsigned(to_lower(mask), octal ? 8 : 0);
}

std::vector<std::string> split_event_list(std::string_view list) {
  std::vector<std::string> specs(1);
  for (std::size_t at = 0; at < list.size(); ++at) {
    if (list[at] == ',' && !has_open_terms(specs.back())) {
      specs.emplace_back();
      continue;
    }
    if (list[at] == '\\' && at + 1 < list.size()) specs.back() += list[at++];
    specs.back() += list[at];
  }
  for (std::string& spec : specs) spec = std::string(trim(spec));
  std::erase(specs, "");
  return specs;
}

}  // namespace oprof
