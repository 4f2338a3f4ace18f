#include "tests/unit/sessions/session_builder.h"

#include <fmt/format.h>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof::test {

SessionBuilder::SessionBuilder(const std::string& directory, Recording recording)
    : writer_(SessionPaths{directory}.current(), std::move(recording)) {}

void SessionBuilder::add(const Hits& hits) {
  const auto image_at = [&](const std::string& path) {
    return names.image({.kind = ImageKind::kFile, .path = path, .names = NameSource::kSymbolTable});
  };
  const ImageId image = image_at(hits.image);
  StackId callers = stack_root(StackEnd::kWhole);
  LocationId leaf = kUnmappedLocation;
  for (const std::string& function : hits.stack) {
    if (leaf != kUnmappedLocation) callers = names.stack(callers, leaf);
    const std::uint64_t start = std::hash<std::string>{}(function) % 0x10000 * 0x100;
    leaf = names.location({image, names.symbol(image, start, 0x100, function), start + 8});
  }
  const TaskId task = table_.task({.pid = hits.pid,
                                   .tid = hits.pid,
                                   .process_start = kNoon,
                                   .application = image_at(hits.program),
                                   .comm = names.string(base_name(hits.program)),
                                   .cgroup = names.string(hits.cgroup)});
  table_.add({.event = names.event({.name = "TIMER", .count = hits.period, .stack_depth = 64}),
              .task = task,
              .cpu = hits.cpu,
              .leaf = leaf,
              .callers = callers,
              .time = round_down(kNoon + hits.at, kTick),
              .samples = hits.samples,
              .weight = hits.samples * hits.period});
}

void SessionBuilder::commit(Nanoseconds from, Nanoseconds to) {
  slice.range = {kNoon + from, kNoon + to};
  CatalogGrowth growth = CatalogGrowth::of(names.catalog(), committed_);
  committed_ = growth.added_to(committed_);
  growth.late_names = std::exchange(late_names, {});
  writer_.commit(std::move(growth), slice, false);
  slice = {};
  table_.restart();
}

void SessionBuilder::seal() {
  writer_.seal();
  names = {};
  committed_ = CatalogSize::of();
}

Profile load(const std::string& directory, const std::string& words, const Detail& detail) {
  const std::vector<std::string_view> views = split_words(words);
  return open_profiles(parse_specification({views.begin(), views.end()}),
                       {.directory = {directory}, .quiet = true})
      .load(detail);
}

std::string why_unloadable(const std::string& directory) {
  try {
    std::ignore = load(directory, "", Detail::everything());
  } catch (const Error& error) {
    return error.describe();
  }
  return {};
}

std::map<std::string, std::uint64_t> by_function(const Profile& profile) {
  std::map<std::string, std::uint64_t> samples;
  for (const Count& count : profile.counts) {
    samples[profile.symbols[profile.locations[count.leaf].symbol].name] += count.samples;
  }
  return samples;
}

std::uint64_t samples_in(const std::string& directory, const std::string& words) {
  std::uint64_t total = 0;
  try {
    for (const Count& count : load(directory, words).counts) total += count.samples;
  } catch (const EmptyResult&) {
    return 0;
  }
  return total;
}

std::string between(Nanoseconds from, Nanoseconds to) {
  const auto epoch = [](Nanoseconds after) {
    return fmt::format("@{}.{:09}", (kNoon + after) / kSecond, (kNoon + after) % kSecond);
  };
  return fmt::format("since:{} until:{}", epoch(from), epoch(to));
}

}  // namespace oprof::test
