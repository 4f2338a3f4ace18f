#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "annotate/annotator.h"
#include "report/opannotate/sampled_code.h"

namespace oprof {

// Gathers what could not be shown, so that each cause is told once, with its share and its remedy.
class Omissions {
 public:
  explicit Omissions(const Tallies& total) : total_(total) {}

  void add(const Error& why, const Tallies& samples);
  // Notes a source file that is missing, or may not be what was compiled.
  void check_source(std::string_view path, const SourceFile& file, const Tallies& samples);
  void forget() { omissions_.clear(); }

  // Warns of the weightiest. If nothing at all was shown, the first is thrown.
  void tell(bool anything_shown);

 private:
  struct Omission {
    Error why;
    Tallies samples;
  };

  const Tallies& total_;
  std::vector<Omission> omissions_;
  std::vector<std::string> stale_;
};

}  // namespace oprof
