#include "control/results/formats.h"

#include <algorithm>
#include <cctype>

#include "control/results/text_lines.h"

namespace oprof {
namespace {

constexpr ResultFormat kCallgrindFormat = {
    "callgrind's or cachegrind's output",
    [](std::string_view text, Results& results) { read_callgrind(text, results, 0); }};
constexpr ResultFormat kGcovFormat = {"gcov's JSON", [](std::string_view text, Results& results) {
                                        read_gcov_json(text, results, results.task(""));
                                      }};
constexpr ResultFormat kMassifFormat = {"massif's output", read_massif};
constexpr ResultFormat kLcovFormat = {"lcov's tracefile", read_lcov};
constexpr ResultFormat kGmonFormat = {"gprof's data", read_gmon};
constexpr ResultFormat kPprofFormat = {"a pprof profile", read_pprof};
constexpr ResultFormat kFoldedFormat = {"folded stacks", read_folded};

// It has no magic number, so this only says that it starts with a field of that schema.
bool may_be_pprof(std::string_view start) {
  const auto tag = static_cast<std::uint8_t>(start[0]);
  const int field = tag >> 3;
  return field >= 1 && field <= 15 && ((tag & 7) == 2 || ((tag & 7) == 0 && field >= 7)) &&
         start.substr(0, 1024).find("ustar") == std::string_view::npos;
}

}  // namespace

const ResultFormat* result_format_of(std::string_view start) {
  if (start.starts_with("gmon\1")) return &kGmonFormat;
  const auto is_binary = [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; };
  if (std::ranges::any_of(start.substr(0, 256), is_binary))
    return may_be_pprof(start) ? &kPprofFormat : nullptr;

  TextLines lines(start);
  const std::string_view first = lines.next();
  const auto starts_with_one = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](auto word) { return first.starts_with(word); });
  };
  if (starts_with_one({"TN:", "SF:"})) return &kLcovFormat;
  if (first == "{" || starts_with_one({"{\"", "{ \""})) return &kGcovFormat;
  if (starts_with_one({"version:", "creator:", "desc:", "cmd:", "pid:", "positions:", "events:"})) {
    const bool is_massif = start.substr(0, 1 << 16).find("time_unit: ") != std::string_view::npos;
    return is_massif ? &kMassifFormat : &kCallgrindFormat;
  }
  const std::size_t blank = first.find_last_of(" \t");
  const bool has_count = blank != std::string_view::npos && parse_decimal(first.substr(blank + 1));
  const bool is_long_stack = lines.is_unfinished() && first.find(';') != std::string_view::npos;
  return has_count || is_long_stack ? &kFoldedFormat : nullptr;
}

}  // namespace oprof
