#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

// What label: asks of one key.
struct LabelChoice {
  std::string key;
  std::vector<std::string> values;  // Globs. An empty one also stands for a lack of the label.
};

// A profile specification: the operands of the report tools. All fields must hold at once; the
// items of a list are alternatives, and an empty list means any.
struct Specification {
  std::vector<std::string> archives;
  std::vector<std::string> sessions;  // Empty means "current".
  std::vector<std::string> excluded_sessions;

  // As typed: globs, relative paths, symbolic links and bare names are resolved when matching.
  std::vector<std::string> images;  // image:, and words without a tag.
  std::vector<std::string> library_images;
  std::vector<std::string> excluded_images;
  std::vector<std::string> excluded_library_images;
  bool own_code_only = false;  // Set by --exclude-dependent.

  std::vector<std::string> events;
  std::vector<std::uint64_t> counts;
  std::vector<std::uint64_t> unit_masks;
  std::vector<std::uint64_t> cpus;
  std::vector<std::uint64_t> tgids;
  std::vector<std::uint64_t> tids;
  std::vector<std::uint64_t> trees;
  std::vector<std::string> comms;
  std::vector<std::string> cgroups;
  std::vector<std::string> hosts;
  std::vector<LabelChoice> labels;  // All must hold.
  TimeRange time = TimeRange::always();

  std::vector<std::string> words;  // As typed, for messages and titles.
};

// Throws on a bad word, and on the braces of a comparison.
Specification parse_specification(const std::vector<std::string>& words, WallTime now = wall_now());

struct Comparison {
  Specification baseline;
  Specification changed;
};

// For "COMMON { A } { B }"; nothing if the words hold no braces.
std::optional<Comparison> parse_comparison(const std::vector<std::string>& words,
                                           WallTime now = wall_now());

// What --help says of the tags, the same in every tool.
std::string specification_help();

}  // namespace oprof
