// How far a profile can be trusted. Load it with stacks.
#pragma once

#include <string>
#include <vector>

#include "libop/present/numbers.h"

namespace oprof {

struct Quality {
  // An image that costs names or stacks.
  struct Culprit {
    ImageId image = 0;
    Tally tally;
    std::string cause;
    std::string remedy;
  };

  bool is_of_code = true;  // An interrupt has only its name, and lacks nothing by that.
  Tally total;
  Tally mapped;      // In a known image.
  Tally named;       // In a function with a name.
  Tally with_stack;  // Recorded with a stack, whole or not.
  Tally whole;
  // Of the whole recording, whatever was selected. Percentages are of the samples that were due.
  std::uint64_t lost = 0;
  std::uint64_t throttled = 0;
  double lost_percent = 0;
  double throttled_percent = 0;

  std::vector<Culprit> unnamed;    // Both are heaviest first.
  std::vector<Culprit> truncated;  // By the image of the outermost frame that was found.
  std::vector<std::string> notes;  // Sentences, such as whose frames an interpreter's are.
};

Quality assess_quality(const Profile& profile, EventId event);

// What a plain report should say on stderr: JIT code without a map, and interpreters, where they
// hold much of the profile. It needs no stacks.
std::vector<std::string> runtime_hints(const Profile& profile);

}  // namespace oprof
