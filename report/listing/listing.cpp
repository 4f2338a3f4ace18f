#include "report/listing/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "report/analysis/sources.h"

namespace oprof {
namespace {

constexpr std::size_t kLongestLine = 240;
constexpr std::size_t kWholeFunction = 300;  // Instructions; a longer one is shown in parts.
constexpr std::size_t kInstructionContext = 6;
constexpr std::uint32_t kOwnLineContext = 8;
constexpr std::uint32_t kInlinedLineContext = 2;
constexpr const char* kLeftOut = "...";

using SampledLines = std::map<std::uint32_t, std::vector<LocationId>>;

std::string code_text(std::string_view text) {
  std::string expanded;
  for (const char byte : text.substr(0, kLongestLine)) {
    if (byte == '\t') {
      expanded.append(4 - expanded.size() % 4, ' ');
    } else if (byte != '\r') {
      expanded += byte;
    }
  }
  return printable(expanded);
}

void add_note(Listing& listing, const std::string& text) {
  if (listing.note.find(printable(text)) != std::string::npos) return;
  listing.note += (listing.note.empty() ? "" : " ") + printable(text);
  if (!listing.note.ends_with('.')) listing.note += '.';
}

// A rebuilt function is one row of a report, but each version has its own code.
std::vector<LocationId> of_newest_version(const Profile& profile, std::vector<LocationId> locations,
                                          Listing& listing) {
  const auto version = [&](LocationId id) {
    return std::pair(profile.image_at(id).modified, profile.locations[id].symbol);
  };
  auto newest = version(locations.front());
  for (const LocationId id : locations) newest = std::max(newest, version(id));
  if (std::erase_if(locations, [&](LocationId id) { return version(id) != newest; }) > 0) {
    add_note(listing, "Several versions of this function ran; only the newest is shown");
  }
  return locations;
}

void add_source_lines(Listing& listing, const SourceFile& file, const SampledLines& sampled,
                      std::uint32_t context) {
  std::uint32_t next = 0;
  for (const auto& [number, locations] : sampled) {
    const std::uint32_t reach = file.found() && number <= file.line_count() ? context : 0;
    const std::uint32_t first = std::max(next, number - std::min(number - 1, reach));
    const auto last =
        std::max<std::size_t>(number, std::min<std::size_t>(number + reach, file.line_count()));
    if (next != 0 && first > next && file.found()) listing.lines.push_back({.text = kLeftOut});
    for (std::size_t line = first; line <= last; ++line) {
      const auto found = sampled.find(line);
      listing.lines.push_back({std::to_string(line), code_text(file.line(line))});
      if (found != sampled.end()) listing.lines.back().locations = found->second;
    }
    next = last + 1;
  }
}

std::vector<bool> near_samples(const std::vector<std::vector<LocationId>>& credited) {
  std::vector<bool> shown(credited.size(), credited.size() <= kWholeFunction);
  for (std::size_t at = 0; at < credited.size(); ++at) {
    if (credited[at].empty()) continue;
    const std::size_t end = std::min(credited.size(), at + kInstructionContext + 1);
    for (std::size_t near = at - std::min(at, kInstructionContext); near < end; ++near) {
      shown[near] = true;
    }
  }
  return shown;
}

}  // namespace

Lister::Lister(const Profile& first, const ReadOptions& options)
    : annotator_(AnnotatorOptions::of(first, options)) {}

Listing Lister::source(const Profile& profile, const std::vector<LocationId>& all) {
  Listing listing;
  const std::vector<LocationId> locations = of_newest_version(profile, all, listing);
  const Image& image = profile.image_at(locations.front());
  Binary& binary = annotator_.binary(image);
  const Symbol& symbol = profile.symbols[profile.locations[locations.front()].symbol];
  if (!has_definition(symbol) && !binary.has_lines())
    return {.note = printable(binary.why_no_lines().describe())};

  std::map<std::pair<bool, std::string>, SampledLines> sections;  // By inlined, and file.
  const auto credit = [&](bool inlined, const SourceLine& line, LocationId id) {
    if (line.line != 0) sections[{inlined, std::string(line.file)}][line.line].push_back(id);
  };
  Sources sources(profile, annotator_.finder());
  for (const LocationId id : locations) {
    const std::vector<SourceFrame> frames = sources.frames_at(id);
    credit(false, frames.empty() ? sources.line_at(id) : frames.back().position, id);
    if (frames.size() > 1) credit(true, frames.front().position, id);
  }
  if (sections.empty()) add_note(listing, "The debug information has no lines for this function");
  for (const auto& [section, sampled] : sections) {
    const auto& [inlined, path] = section;
    const SourceFile& file = annotator_.source(path, image);
    if (file.found()) {
      sources_taken_.insert(path);
      readers_ = std::min(readers_, file.readers);
    } else if (!inlined || file.refused) {
      add_note(listing, SourceFiles::why_missing(path, file).describe());
    }
    if (!file.doubt.empty()) add_note(listing, file.describe_doubt(path));
    listing.lines.push_back({.text = printable(inlined ? "Inlined from " + path : path)});
    add_source_lines(listing, file, sampled, inlined ? kInlinedLineContext : kOwnLineContext);
  }
  return listing;
}

Listing Lister::assembly(const Profile& profile, const std::vector<LocationId>& all) {
  Listing listing;
  const std::vector<LocationId> locations = of_newest_version(profile, all, listing);
  const Image& image = profile.image_at(locations.front());
  const Symbol& symbol = profile.symbols[profile.locations[locations.front()].symbol];
  if (symbol.size == 0) return {.note = "These samples lie in no function of known bounds."};
  Binary& binary = annotator_.binary(image, symbol, profile.strings[symbol.definition.code]);
  std::vector<Instruction> code;
  try {
    code = annotator_.disassemble(binary, symbol.start, symbol.size, profile);
  } catch (const Error& error) {
    return {.note = printable(error.describe())};
  }

  std::vector<std::vector<LocationId>> credited(code.size());
  for (const LocationId id : locations) {
    const auto after = std::ranges::partition_point(
        code, [&](const Instruction& one) { return one.address <= profile.locations[id].address; });
    if (after != code.begin()) credited[after - code.begin() - 1].push_back(id);
  }
  const std::vector<bool> shown = near_samples(credited);
  if (symbol.definition.code == 0) readers_ = std::min(readers_, readers_of(binary.file()->name()));
  std::string last_place;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (!shown[at]) {
      if (at == 0 || shown[at - 1]) listing.lines.push_back({.text = kLeftOut});
      continue;
    }
    std::string text = code_text(code[at].text);
    if (const SourceLine line = binary.line_at(code[at].address); line.line != 0) {
      const std::string place = fmt::format("{}:{}", printable(base_name(line.file)), line.line);
      if (place != last_place) text = fmt::format("{:<34} ; {}", text, place);
      last_place = place;
    }
    listing.lines.push_back(
        {fmt::format("{:x}", binary.link_address(code[at].address)), text, credited[at]});
  }
  return listing;
}

}  // namespace oprof
