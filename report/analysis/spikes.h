// When did it go wrong? The stretches of time in which a program did not do what it usually does.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/functions.h"

namespace oprof {

enum class SpikeKind : std::uint8_t {
  kBurst,  // The program, or one of its functions, had much more of the event than usual.
  kDip,    // The program had much less. Never of waits.
  kNew,    // A function that is otherwise absent took a good part of it.
};
std::string_view spike_kind_name(SpikeKind kind);

struct Symptom {
  SpikeKind kind = SpikeKind::kBurst;
  EventId event = 0;
  bool runnable = false;  // Of waits: those for a CPU, which are judged apart from the others.
  ImageId program = 0;

  bool operator==(const Symptom&) const = default;
};

// "a burst of CPU time by gzip". It may hold any bytes.
std::string describe_symptom(const Profile& profile, const Symptom& symptom,
                             bool full_path = false);

struct Spike : Symptom {
  TimeRange time;
  FunctionId function = 0;  // The one most to blame.
  // Of what stood out, the program or some function's stacks: in that time, and in as much of the
  // usual time.
  double weight = 0;
  double usual_weight = 0;
  bool samples_lost = false;
  std::vector<Symptom> also;  // What came with it, and has no row of its own.
};

struct Spikes {
  Nanoseconds step = 0;
  bool too_short = false;     // To tell what is usual.
  std::vector<Spike> spikes;  // Worst first.
};

// The finest step that keeps a profile of that time small.
Nanoseconds spike_step(TimeRange range);

// The profile must have been loaded with stacks and that time step, or one that divides it, and
// must still have its parked threads.
Spikes find_spikes(const Functions& functions, Nanoseconds step);

}  // namespace oprof
