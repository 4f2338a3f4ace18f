#include "annotate/opannotate/sampled_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/function_names.h"
#include "libop/present/header.h"

namespace oprof {
namespace {

constexpr std::size_t kMostColumnsApart = 4;

// What sets columns apart.
struct Axis {
  std::function<std::uint32_t(const Count&)> key;
  std::string_view title;
  std::string_view others_title;
};

std::vector<std::uint32_t> keys_hottest_first(const Profile& profile, const Axis& axis) {
  std::map<std::uint32_t, std::uint64_t> weights;
  for (const Count& count : profile.counts) weights[axis.key(count)] += count.weight;
  std::vector<std::uint32_t> keys;
  keys.reserve(weights.size());
  for (const auto& entry : weights) keys.push_back(entry.first);
  std::stable_sort(keys.begin(), keys.end(),
                   [&](std::uint32_t a, std::uint32_t b) { return weights[a] > weights[b]; });
  return keys;
}

// Fills in the scales and the header, and gives the function that says a count's column.
std::function<std::size_t(const Count&)> choose_columns(const Profile& profile,
                                                        const ListingOptions& options,
                                                        SampledCode& code) {
  const std::vector<Scale> scales = scales_of(profile);
  code.header = header_lines(profile, scales);
  Axis axis{[](const Count& count) { return count.event; }};
  std::vector<std::uint32_t> keys = counted_events(scales);
  for (const EventId event : keys) code.scales.push_back(scales[event]);

  const Axis threads{[&](const Count& count) { return profile.tasks[count.task].tid; },
                     "Processes with a thread ID of", "All other threads"};
  const Axis processes{[&](const Count& count) { return profile.tasks[count.task].pid; },
                       "Processes with a thread group ID of", "All other processes"};
  const Axis cpus{[](const Count& count) { return count.cpu; }, "Samples on CPU", "All other CPUs"};
  for (const Axis& other : {options.merge_threads ? processes : threads, cpus}) {
    if (keys.size() != 1) break;
    std::vector<std::uint32_t> values = keys_hottest_first(profile, other);
    if (values.size() < 2) continue;
    axis = other;
    code.scales.resize(std::min(values.size(), kMostColumnsApart + 1), Scale(code.scales.front()));
    values.resize(std::min(values.size(), kMostColumnsApart));
    for (const std::uint32_t value : values) {
      code.header.push_back(fmt::format("{} {}", axis.title, value));
    }
    if (code.scales.size() > values.size()) code.header.emplace_back(axis.others_title);
    keys = std::move(values);
  }
  return [keys, key = axis.key](const Count& count) -> std::size_t {
    return std::find(keys.begin(), keys.end(), key(count)) - keys.begin();
  };
}

std::string shown_name(const SampledFunction& function, Demangling demangling) {
  const Symbol& symbol = *function.symbol;
  if (!symbol.name.empty()) return demangle(symbol.name, demangling);
  const std::string_view image = base_name(function.image->path);
  if (symbol.size != 0) return fmt::format("[{}+{:#x}]", image, symbol.start);
  return image.starts_with('[') ? std::string(image) : fmt::format("[{}]", image);
}

bool is_listed(const SampledFunction& function, const std::vector<std::string>& names) {
  if (names.empty()) return false;
  std::vector<std::string> spellings = spellings_of(function.symbol->name);
  spellings.push_back(function.name);
  return std::ranges::find_first_of(names, spellings) != names.end();
}

void apply_symbol_filters(std::vector<SampledFunction>& functions, const ListingOptions& options) {
  std::vector<std::string> present;
  std::erase_if(functions, [&](const SampledFunction& function) {
    if (options.included_symbols.empty() || is_listed(function, options.included_symbols)) {
      return is_listed(function, options.excluded_symbols);
    }
    present.push_back(demangle_name_only(function.symbol->name));
    return true;
  });
  if (!functions.empty()) return;
  std::vector<std::string> near;
  if (!options.included_symbols.empty()) near = nearest_words(options.included_symbols[0], present);
  throw Error("no sampled function is left by --include-symbols and --exclude-symbols",
              near.empty() ? "`opreport -l` lists the functions"
                           : "did you mean " + join(near, " or ") + "?");
}

}  // namespace

void Tallies::add(std::size_t column, Tally tally) {
  if (column >= columns_.size()) columns_.resize(column + 1);
  columns_[column] += tally;
}

Tallies& Tallies::operator+=(const Tallies& other) {
  for (std::size_t column = other.columns_.size(); column-- > 0;) add(column, other[column]);
  return *this;
}

bool Tallies::hotter_than(const Tallies& other) const {
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const std::uint64_t own = columns_[column].weight;
    if (own != other[column].weight) return own > other[column].weight;
  }
  return false;
}

double Tallies::percent_of(const Tallies& whole) const {
  double largest = 0;
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    largest = std::max(largest, oprof::percent_of(columns_[column], whole[column]));
  }
  return largest;
}

Detail detail_for(const ListingOptions& options, Separation separation) {
  return {.threads = separation.thread && !options.merge_processes,
          .cpus = separation.cpu && !options.merge_cpus};
}

SampledCode select_code(const Profile& profile, const ListingOptions& options) {
  SampledCode code{.readers = profile.readers};
  const auto column_of = choose_columns(profile, options, code);
  std::map<std::pair<ImageId, SymbolId>, SampledFunction> functions;
  for (const Count& count : profile.counts) {
    const Location& leaf = profile.locations[count.leaf];
    SampledFunction& function = functions[{leaf.image, leaf.symbol}];
    const std::size_t column = column_of(count);
    function.total.add(column, Tally::of(count));
    function.by_address[leaf.address].add(column, Tally::of(count));
  }
  for (auto& [key, function] : functions) {
    function.image = &profile.images[key.first];
    function.symbol = &profile.symbols[key.second];
    function.name = printable(shown_name(function, options.demangling));
    code.functions.push_back(std::move(function));
  }
  apply_symbol_filters(code.functions, options);
  std::sort(code.functions.begin(), code.functions.end(),
            [](const SampledFunction& a, const SampledFunction& b) {
              if (a.total.hotter_than(b.total)) return true;
              if (b.total.hotter_than(a.total)) return false;
              return std::tie(a.name, a.image->path, a.symbol->start) <
                     std::tie(b.name, b.image->path, b.symbol->start);
            });
  for (const SampledFunction& function : code.functions) code.total += function.total;
  return code;
}

}  // namespace oprof
