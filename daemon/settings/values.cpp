#include "daemon/settings/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "daemon/settings/settings.h"
#include "events/spec.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

bool is_one_of(std::string_view value, std::string_view words) {
  const std::vector<std::string_view> known = split_words(words);
  return std::any_of(known.begin(), known.end(),
                     [&](std::string_view word) { return equals_ignoring_case(value, word); });
}

bool means_no_limit(std::string_view value) { return is_one_of(value, "none unlimited off"); }

[[noreturn]] void reject_value(std::string_view value, std::string_view what, std::string fix) {
  throw Error(fmt::format("\"{}\" is not {}", value, what), std::move(fix));
}

}  // namespace

bool parse_switch(const std::string& value) {
  if (is_one_of(value, "1 yes true on")) return true;
  if (is_one_of(value, "0 no false off")) return false;
  reject_value(value, "on or off", "write 1 or 0");
}

std::uint64_t parse_count(const std::string& value) {
  const std::optional<std::uint64_t> count = parse_unsigned(value);
  if (!count) reject_value(value, "a whole number", "write only digits");
  return *count;
}

std::optional<std::uint32_t> parse_stack_depth(const std::string& value) {
  if (is_one_of(value, "default")) return std::nullopt;
  const std::optional<std::uint64_t> depth = parse_unsigned(value);
  if (!depth || *depth > kDeepestStack) {
    reject_value(value, "a stack depth",
                 fmt::format("give a number from 0 (no stacks) to {}", kDeepestStack));
  }
  return static_cast<std::uint32_t>(*depth);
}

Separation parse_separation(const std::string& value) {
  Separation separation;
  for (const std::string& word : split_list(value)) {
    if (!is_one_of(word, "none lib library kernel thread cpu all")) {
      reject_value(word, "something to separate by",
                   "choose from none, library, kernel, thread, cpu and all");
    }
    separation.library |= is_one_of(word, "lib library kernel all");
    separation.kernel |= is_one_of(word, "kernel all");
    separation.thread |= is_one_of(word, "thread all");
    separation.cpu |= is_one_of(word, "cpu all");
  }
  return separation;
}

std::string parse_vmlinux(const std::string& value) {
  return is_one_of(value, "none") ? "" : expand_home(value);
}

std::vector<std::string> parse_image_filter(const std::string& value) {
  if (is_one_of(value, "all none")) return {};
  std::vector<std::string> words = split_list(value);
  for (std::string& word : words) word = expand_home(word);
  return words;
}

// A forgotten unit would erase the history, so both limits refuse what looks like one.
std::optional<std::uint64_t> parse_max_size(const std::string& value) {
  if (means_no_limit(value)) return std::nullopt;
  const std::optional<std::uint64_t> size = parse_size(value);
  if (!size || *size < 65536) {
    reject_value(value, "a size of 64K or more", "write it as 500M or 4G, or none for no limit");
  }
  return size;
}

std::optional<Nanoseconds> parse_max_age(const std::string& value) {
  if (means_no_limit(value)) return std::nullopt;
  const std::optional<Nanoseconds> age = parse_duration(value);
  if (!age || *age < kSecond || parse_decimal(value)) {
    reject_value(value, "an age with a unit", "write it as 12h, 30d or 6mo, or none for no limit");
  }
  return *age - *age % kSecond;
}

double parse_max_overhead(const std::string& value) {
  if (means_no_limit(value)) return 0;
  const std::optional<double> percent =
      parse_decimal(trim(value.ends_with('%') ? value.substr(0, value.size() - 1) : value));
  if (!percent || !(*percent == 0 || (*percent >= 0.001 && *percent <= 100))) {
    reject_value(value, "a percentage from 0.001 to 100",
                 "write it as 0.5 or 2, or none for no limit");
  }
  return *percent;
}

std::uint64_t parse_ring_budget(const std::string& value) {
  if (is_one_of(value, "default 0")) return 0;
  const std::optional<std::uint64_t> size = parse_size(value);
  if (!size || *size < 65536 || *size > std::uint64_t{64} << 30) {
    reject_value(value, "a size from 64K to 64G", "write it as 16M, or default");
  }
  return *size;
}

Nanoseconds parse_trace_window(const std::string& value) {
  if (is_one_of(value, "none off no 0 0s")) return 0;
  const std::optional<Nanoseconds> window = parse_duration(trim(value));
  if (!window || *window < kTick || *window > kHour) {
    reject_value(value, "a time from 0.1s to 1h", "write it as 10s, or none to stop tracing");
  }
  return round_down(*window, kMillisecond);
}

std::uint64_t parse_trace_limit(const std::string& value) {
  const std::optional<std::uint64_t> size = parse_size(value);
  if (!size || *size < 65536)
    reject_value(value, "a size of 64K or more", "write it as 100M or 2G");
  return *size;
}

std::string image_pattern(const std::string& word) {
  if (word.starts_with('*')) return word;
  if (is_glob(word)) return absolute_path(word);
  const std::string path = path_exists(word) ? word : find_program(word).value_or(word);
  return real_path(path).value_or(absolute_path(path));
}

std::string exact_size(std::uint64_t bytes) {
  std::string unit;
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    unit = larger;
  }
  return fmt::format("{}{}", bytes, unit);
}

std::string exact_duration(Nanoseconds duration) {
  for (const auto& [length, unit] : {std::pair{kDay, "d"}, {kHour, "h"}, {kMinute, "m"}}) {
    if (duration % length == 0) return fmt::format("{}{}", duration / length, unit);
  }
  return fmt::format("{}s", static_cast<double>(duration) / kSecond);
}

}  // namespace oprof
