#pragma once

#include <unistd.h>

#include <cstdint>
#include <string>
#include <vector>

#include "libop/model/catalog_builder.h"
#include "libop/model/slice.h"
#include "tests/e2e/support/sessions.h"

namespace oprof::test {

struct Placed {
  std::uint64_t address = 0;  // Link-time.
  std::uint64_t samples = 1;
  std::vector<std::uint64_t> callers;  // Outermost first.
  EventId event = 0;
  std::uint32_t tid = 100;
};

struct Placement {
  std::vector<Event> events = {{.name = "TIMER", .count = kMillisecond}};
  Separation separation;
  std::uint32_t owner_uid = ::geteuid();
  std::vector<Loss> losses;
  std::uint64_t kernel_shift = 0;  // If set, the binary ran as the kernel, moved by this much.
};

// A session with exactly these samples in a real binary, which it keeps a copy of.
class PlacedSamples : public TestSession {
 public:
  PlacedSamples(const std::string& binary, const std::vector<Placed>& samples,
                const Placement& placement = {});
};

}  // namespace oprof::test
