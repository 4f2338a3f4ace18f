#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "libop/image/debuginfo/image_finder.h"
#include "libop/model/profile.h"
#include "libop/query/specification.h"
#include "report/gprof/gprof_symbols.h"

namespace oprof {

// The one binary and the one event that a gmon.out is about.
struct GmonTarget {
  EventId event = 0;
  ImageId image = 0;
  bool is_64_bit = true;
  // By ImageId: what to take from an address to get the link-time one, for each record of this
  // binary. A kernel has one for each boot.
  std::map<ImageId, std::uint64_t> load_biases;
  // What gprof will read from the binary. Nothing if it is to be given our own table.
  std::optional<GprofSymbols> symbols;
};

// Throws Error, saying how to narrow the specification, unless the profile comes to one of each.
GmonTarget choose_gmon_target(const Profile& profile, const Specification& specification,
                              ImageFinder& finder);

}  // namespace oprof
