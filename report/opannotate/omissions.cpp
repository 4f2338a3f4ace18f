#include "report/opannotate/omissions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "libop/base/console.h"

namespace oprof {

void Omissions::add(const Error& why, const Tallies& samples) {
  for (Omission& known : omissions_) {
    if (std::string_view(known.why.what()) == why.what()) {
      known.samples += samples;
      return;
    }
  }
  omissions_.push_back({why, samples});
}

void Omissions::check_source(std::string_view path, const SourceFile& file,
                             const Tallies& samples) {
  if (!file.found()) return add(SourceFiles::why_missing(path, file), samples);
  if (file.doubt.empty()) return;
  add_notice(stale_, file.describe_doubt(file.found_at));
}

void Omissions::tell(bool anything_shown) {
  constexpr std::size_t kMostTold = 5;
  std::fflush(stdout);
  std::ranges::stable_sort(omissions_, [](const Omission& a, const Omission& b) {
    return a.samples.hotter_than(b.samples);
  });
  if (!anything_shown && !omissions_.empty()) throw Error(omissions_.front().why);
  for (std::size_t at = 0; at < std::min(stale_.size(), kMostTold); ++at) warn(stale_[at]);
  if (stale_.size() > kMostTold) {
    warn(fmt::format("so may those of {} more files", stale_.size() - kMostTold));
  }
  if (!stale_.empty()) note("  profile a new build, or give the old source with --search-dirs=DIR");
  Tallies rest;
  for (std::size_t at = 0; at < omissions_.size(); ++at) {
    const Omission& omission = omissions_[at];
    if (at >= kMostTold) {
      rest += omission.samples;
      continue;
    }
    warn(fmt::format("{} ({:.1f}% of the samples)", omission.why.what(),
                     omission.samples.percent_of(total_)));
    const bool repeats = at > 0 && omissions_[at - 1].why.fix() == omission.why.fix();
    if (!omission.why.fix().empty() && !repeats) note("  " + omission.why.fix());
  }
  if (omissions_.size() > kMostTold) {
    warn(fmt::format("{} more files are missing or lack debug information ({:.1f}% of the samples)",
                     omissions_.size() - kMostTold, rest.percent_of(total_)));
  }
}

}  // namespace oprof
