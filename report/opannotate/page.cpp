#include "report/opannotate/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr double kVeryHotPercent = 5;

std::vector<double> heat_of(const std::vector<ListedLine>& lines, const Tallies& whole) {
  std::vector<double> heat;
  heat.reserve(lines.size());
  for (const ListedLine& line : lines) {
    heat.push_back((Tallies(line.samples) += line.inlined).percent_of(whole));
  }
  // However thinly the samples are spread, something is hot.
  const auto hottest = std::ranges::max_element(heat);
  if (hottest != heat.end() && *hottest > 0) *hottest = std::max(*hottest, kHotPercent);
  return heat;
}

std::vector<bool> lines_in_context(const std::vector<ListedLine>& lines,
                                   const std::vector<double>& heat, std::size_t context) {
  std::vector<bool> shown(lines.size());
  const auto sweep = [&](bool forwards) {
    std::size_t credit = 0;
    for (std::size_t step = 0; step < lines.size(); ++step) {
      const std::size_t at = forwards ? step : lines.size() - 1 - step;
      if (lines[at].caption) continue;
      if (heat[at] >= kHotPercent) credit = context + 1;
      if (credit > 0 || lines[at].landmark) shown[at] = true;
      if (credit > 0) --credit;
    }
  };
  sweep(true);
  sweep(false);
  for (std::size_t at = lines.size(); at-- > 1;) {
    if (lines[at - 1].caption) shown[at - 1] = shown[at];
  }
  return shown;
}

std::vector<std::string> interpretation(const ListingOptions& options) {
  std::vector<std::string> said = {options.assembly
                                       ? "Output annotated assembly listing with samples"
                                       : "Output annotated source file with samples"};
  if (options.threshold > 0) {
    said.push_back(fmt::format("Output {} where samples count reach {}% of the samples",
                               options.assembly ? "symbols" : "files", options.threshold));
  } else if (!options.assembly) {
    said.emplace_back("Output all files");
  }
  return said;
}

}  // namespace

ListingPage::ListingPage(const SampledCode& code, const ListingOptions& options)
    : code_(code), options_(options) {
  for (std::size_t column = 0; column < code.scales.size(); ++column) {
    const std::uint64_t largest = code.scales[column].value(code.total[column]);
    count_width_ = std::max(count_width_, std::to_string(largest).size());
  }
}

std::string ListingPage::banner() const {
  std::string text = "/* \n * Command line: " + comment_text(options_.command_line) +
                     "\n * \n * Interpretation of command line:\n";
  for (const std::string& said : interpretation(options_)) text += " * " + said + "\n";
  text += " * \n";
  for (const std::string& fact : code_.header) text += " * " + comment_text(fact) + "\n";
  return text + " */\n";
}

std::string ListingPage::counts(const Tallies& samples) const {
  std::string text;
  for (std::size_t column = 0; column < code_.scales.size(); ++column) {
    text += fmt::format("{}{:>{}} {}", column == 0 ? "" : "  ",
                        code_.scales[column].value(samples[column]), count_width_,
                        format_percent(percent_of(samples[column], code_.total[column])));
  }
  return text;
}

std::string ListingPage::total_remark(std::string_view what, const Tallies& samples) const {
  return fmt::format(" /* {} total: {} */", comment_text(what), counts(samples));
}

std::string ListingPage::line(std::string_view text, const Tallies& samples) const {
  const std::size_t width = code_.scales.size() * (count_width_ + 10) - 2;
  std::string row = samples.empty() ? std::string(width, ' ') : counts(samples);
  // As gcov marks it.
  if (samples.never_ran())
    row = fmt::format("{:<{}}", fmt::format("{:>{}}", "#####", count_width_), width);
  return row.append(" :").append(text).append("\n");
}

std::string ListingPage::lines(const std::vector<ListedLine>& lines, const Tallies& whole,
                               const GapText& gap_text) const {
  const std::vector<double> heat = heat_of(lines, whole);
  const std::vector<bool> shown = options_.context
                                      ? lines_in_context(lines, heat, *options_.context)
                                      : std::vector<bool>(lines.size(), true);
  std::string text;
  for (std::size_t at = 0; at < lines.size();) {
    if (!shown[at]) {
      const std::size_t first = at;
      Tallies hidden;
      const ListedLine* caption = nullptr;
      for (; at < lines.size() && !shown[at]; ++at) {
        hidden += lines[at].samples;
        if (lines[at].caption) caption = &lines[at];
      }
      text += line(gap_text(first, at - 1), hidden);
      if (caption != nullptr && at < lines.size() && !lines[at].caption)
        text += line(caption->text);
      continue;
    }
    std::string row = line(lines[at].text, lines[at].samples);
    if (options_.colour && heat[at] >= kHotPercent) {
      row.insert(row.size() - 1, "\033[0m");
      text += heat[at] >= kVeryHotPercent ? "\033[1;31m" : "\033[33m";
    }
    text += row;
    ++at;
  }
  return text;
}

std::string printable_code(std::string_view text) {
  if (text == "\f") return {};
  std::vector<std::string> fields;
  for (const std::string_view field : split(text, '\t')) fields.push_back(printable(field));
  return join(fields, "\t");
}

std::string comment_text(std::string_view text) {
  std::string safe = printable(text);
  for (std::size_t at = 0; (at = safe.find("*/", at)) != std::string::npos;) safe.insert(++at, " ");
  return safe;
}

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

}  // namespace oprof
