#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report/opannotate/sampled_code.h"

namespace oprof {

inline constexpr double kHotPercent = 0.5;  // Of a line's file or function.

struct ListedLine {
  std::string text;
  Tallies samples;
  Tallies inlined;        // In the code that this line's calls were replaced with.
  bool landmark = false;  // It says where we are, so --context keeps it.
  bool caption = false;   // It heads the lines after it, and is shown whenever one of them is.
};

// The layout that source and assembly share: comment blocks, and lines behind a margin of counts.
class ListingPage {
 public:
  // Says what lies between two shown lines, given the first and last position left out.
  using GapText = std::function<std::string(std::size_t first, std::size_t last)>;

  ListingPage(const SampledCode& code, const ListingOptions& options);

  [[nodiscard]] std::string banner() const;
  // "   521 64.4802" for each column.
  [[nodiscard]] std::string counts(const Tallies& samples) const;
  // " /* WHAT total:    521 64.4802 */"
  [[nodiscard]] std::string total_remark(std::string_view what, const Tallies& samples) const;
  [[nodiscard]] std::string line(std::string_view text, const Tallies& samples = {}) const;
  // One file or function. A line is hot by its share of `whole`.
  [[nodiscard]] std::string lines(const std::vector<ListedLine>& lines, const Tallies& whole,
                                  const GapText& gap_text) const;

 private:
  const SampledCode& code_;
  const ListingOptions& options_;
  std::size_t count_width_ = 6;
};

// As printable(), but tabs stay, and form feeds go.
std::string printable_code(std::string_view text);
// As printable(), and it cannot end a C comment.
std::string comment_text(std::string_view text);
void print(std::string_view text);

}  // namespace oprof
