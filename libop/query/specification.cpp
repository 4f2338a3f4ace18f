#include "libop/query/specification.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/query/time_point.h"

namespace oprof {
namespace {

template <typename Item>
struct Tag {
  std::string_view name;
  std::vector<Item> Specification::*list;
};

constexpr Tag<std::string> kWordTags[] = {
    {"archive", &Specification::archives},
    {"session", &Specification::sessions},
    {"session-exclude", &Specification::excluded_sessions},
    {"image", &Specification::images},
    {"lib-image", &Specification::library_images},
    {"image-exclude", &Specification::excluded_images},
    {"lib-image-exclude", &Specification::excluded_library_images},
    {"event", &Specification::events},
    {"comm", &Specification::comms},
    {"cgroup", &Specification::cgroups},
    {"host", &Specification::hosts},
};

constexpr Tag<std::uint64_t> kNumberTags[] = {
    {"count", &Specification::counts}, {"unit-mask", &Specification::unit_masks},
    {"cpu", &Specification::cpus},     {"tgid", &Specification::tgids},
    {"pid", &Specification::tgids},    {"tid", &Specification::tids},
    {"tree", &Specification::trees},
};

std::vector<std::string> tag_names() {
  std::vector<std::string> names = {"since", "until", "label"};
  for (const auto& tag : kWordTags) names.emplace_back(tag.name);
  for (const auto& tag : kNumberTags) names.emplace_back(tag.name);
  return names;
}

bool is_tag(const std::string& name) {
  const std::vector<std::string> names = tag_names();
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool is_brace(const std::string& word) { return word == "{" || word == "}" || word == "{}"; }

void add_numbers(std::string_view tag, const std::vector<std::string>& items,
                 std::vector<std::uint64_t>& numbers) {
  if (std::find(items.begin(), items.end(), "all") != items.end()) return;
  constexpr std::uint64_t kLongestRange = 1 << 16;
  for (const std::string& item : items) {
    const std::vector<std::string_view> ends = split(item, '-');
    const std::optional<std::uint64_t> first = parse_unsigned(ends.front());
    const std::optional<std::uint64_t> last = parse_unsigned(ends.back());
    if (ends.size() > 2 || !first || !last || *last < *first || *last - *first > kLongestRange) {
      throw Error(
          fmt::format("bad profile specification: \"{}\" after {}: is not a number", item, tag),
          fmt::format("write {0}:1, {0}:1,2, {0}:1-4 or {0}:all", tag));
    }
    for (std::uint64_t i = 0; i <= *last - *first; ++i) numbers.push_back(*first + i);
  }
}

// An item without "=" is one more value of the key before it.
void add_labels(const std::vector<std::string>& items, std::vector<LabelChoice>& labels) {
  std::string key;
  for (const std::string& item : items) {
    const std::size_t equals = item.find('=');
    if (equals != std::string::npos) key = trim(item.substr(0, equals));
    if (key.empty()) {
      throw Error(
          fmt::format("bad profile specification: \"{}\" after label: is not KEY=VALUE", item),
          "write label:role=web, or label:role='*' for any value");
    }
    auto choice = std::ranges::find(labels, key, &LabelChoice::key);
    if (choice == labels.end()) choice = labels.insert(choice, {key, {}});
    choice->values.emplace_back(trim(item.substr(equals == std::string::npos ? 0 : equals + 1)));
  }
}

WallTime time_point(const std::string& text, WallTime now, RangeEdge edge) {
  if (const std::optional<WallTime> time = parse_time_point(text, now, edge)) return *time;
  if (glob_matches("[0-9]/[0-9]*", text) || glob_matches("[0-9][0-9]/[0-9]*", text)) {
    throw Error(
        fmt::format("bad profile specification: in \"{}\", the day or the month could come first",
                    text),
        "write the date as 2026-12-25 or 'Dec 25'");
  }
  throw Error(
      fmt::format("bad profile specification: \"{}\" after {}: is not a time", text,
                  edge == RangeEdge::kBegin ? "since" : "until"),
      "write 10m (ago), 14:05, yesterday, 'Dec 25 2pm', 2026-12-25T14:05:30.2 or @EPOCH_SECONDS");
}

// Adds the words after `last` that belong to a time, which needs no quotes: since:Dec 29 08:00.
void complete_time(std::string& time, const std::vector<std::string>& words, std::size_t& last,
                   WallTime now) {
  constexpr std::size_t kMostWords = 6;
  const std::size_t end = std::min(words.size(), last + kMostWords);
  std::string longer = time;
  for (std::size_t i = last + 1; i < end; ++i) {
    longer.append(" ").append(words[i]);
    if (!parse_time_point(longer, now)) continue;
    time = longer;
    last = i;
  }
}

TimeRange time_range(const std::string& since, const std::string& until, WallTime now) {
  TimeRange range = TimeRange::always();
  if (!since.empty()) range.begin = time_point(since, now, RangeEdge::kBegin);
  if (!until.empty()) range.end = time_point(until, now, RangeEdge::kEnd);
  // Asked at 09:00, "since:08:00 until:20:00" ends tonight, and not yesterday.
  if (range.empty()) range.end = time_of_day_after(until, range.begin).value_or(range.end);
  if (range.empty()) {
    throw Error(fmt::format("bad profile specification: until: ({}) is not after since: ({})",
                            format_time(range.end), format_time(range.begin)),
                "swap them, or give both a date");
  }
  return range;
}

// "tgdi:5" is far likelier a slip than the name of a binary.
void refuse_misspelt_tag(const std::string& word, const std::string& name) {
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-_") != std::string::npos ||
      path_exists(word)) {
    return;
  }
  const std::vector<std::string> near = nearest_words(name, tag_names(), 1);
  throw Error(fmt::format("bad profile specification: unknown tag \"{}:\"", name),
              near.empty() ? fmt::format("see --help for the tags, or write image:{}", word)
                           : fmt::format("did you mean {}:?", near[0]));
}

}  // namespace

Specification parse_specification(const std::vector<std::string>& words, WallTime now) {
  Specification specification{.words = words};
  std::string since;
  std::string until;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (is_brace(word)) {
      throw Error("bad profile specification: { A } { B } cannot be used here",
                  "compare profiles with `opreport -l { A } { B }`");
    }
    const std::size_t colon = word.find(':');
    const std::string name = colon == std::string::npos ? "" : to_lower(word.substr(0, colon));
    if (!is_tag(name)) {
      refuse_misspelt_tag(word, name);
      for (std::string& image : split_list(word)) specification.images.push_back(std::move(image));
      continue;
    }
    std::string value = word.substr(colon + 1);
    if (value.empty() && i + 1 < words.size()) value = words[++i];
    if (name == "since" || name == "until") complete_time(value, words, i, now);
    const std::vector<std::string> items = split_list(value);
    if (items.empty()) {
      throw Error(fmt::format("bad profile specification: nothing follows {}:", name),
                  "give it a value, or leave it out");
    }
    if (name == "since") since = value;
    if (name == "until") until = value;
    if (name == "label") add_labels(items, specification.labels);
    for (const auto& tag : kWordTags) {
      std::vector<std::string>& list = specification.*tag.list;
      if (tag.name == name) list.insert(list.end(), items.begin(), items.end());
    }
    for (const auto& tag : kNumberTags) {
      if (tag.name == name) add_numbers(name, items, specification.*tag.list);
    }
  }
  for (std::vector<std::string>* paths :
       {&specification.archives, &specification.sessions, &specification.excluded_sessions,
        &specification.images, &specification.library_images, &specification.excluded_images,
        &specification.excluded_library_images}) {
    for (std::string& path : *paths) path = expand_home(path);
  }
  specification.time = time_range(since, until, now);
  return specification;
}

std::optional<Comparison> parse_comparison(const std::vector<std::string>& words, WallTime now) {
  if (std::none_of(words.begin(), words.end(), is_brace)) return std::nullopt;
  const auto refuse = [](std::string_view cause) {
    return Error(fmt::format("bad comparison: {}", cause),
                 "write COMMON { A } { B }, with spaces around each brace");
  };
  std::vector<std::string> common;
  std::vector<std::vector<std::string>> sides;
  bool inside = false;
  for (const std::string& word : words) {
    if (!is_brace(word)) {
      (inside ? sides.back() : common).push_back(word);
      continue;
    }
    if (inside != (word == "}")) throw refuse("the braces do not pair up");
    if (!inside) sides.emplace_back();
    inside = word == "{";
  }
  if (inside) throw refuse("a { is not closed");
  if (sides.size() != 2) throw refuse("it needs exactly two sets of braces");
  if (sides[0].empty()) throw refuse("the first braces, the baseline, are empty");
  for (std::vector<std::string>& side : sides)
    side.insert(side.begin(), common.begin(), common.end());
  return Comparison{parse_specification(sides[0], now), parse_specification(sides[1], now)};
}

std::string specification_help() {
  return R"(A profile specification chooses the samples; see oprof-spec(7). All words must hold:
  PROGRAM, image:GLOB     a program with its libraries, or a library wherever it ran
  lib-image:GLOB          by the image that holds the code
  image-exclude:GLOB, lib-image-exclude:GLOB
  session:NAME            a saved profile       archive:PATH   one made by oparchive
  since:TIME, until:TIME  10m (ago), 14:05, yesterday, 'Dec 25 2pm', 2026-12-25T14:05:30.2, @EPOCH
  event:NAME, count:N, unit-mask:N, cpu:N, tgid:N, tid:N
  tree:PID                a process and its descendants
  comm:GLOB, cgroup:GLOB, host:GLOB
  label:KEY=GLOB          by a label: a host's, container, pod, or a count's such as syscall)";
}

}  // namespace oprof
