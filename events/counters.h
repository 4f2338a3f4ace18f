// Finds the hardware event that a name means on one machine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "events/machine.h"
#include "events/names.h"
#include "events/pfm.h"
#include "events/pmus.h"
#include "events/resolve.h"
#include "events/spec.h"

namespace oprof {

struct Counter {
  std::string name;  // What is really counted.
  std::string description;
  std::uint64_t unit_mask = 0;
  std::string unit_mask_name;
  std::uint64_t minimum_count = 1;
  bool counts_cycles = false;
  bool stands_in = false;  // `name` is a near neighbour of what was asked for.
  bool offers_precision = false;
  bool needs_precision = false;     // It counts nothing, or something else, without.
  bool partial = false;             // Some types of core lack it.
  std::vector<Encoding> encodings;  // Empty if this machine cannot count it.

  // For a partial one: "0-3", after the word "CPUs".
  [[nodiscard]] std::string cpu_list() const;
};

class Counters {
 public:
  // `sampling` also needs a counter that can interrupt.
  Counters(Machine machine, bool sampling);

  // Nothing if the name is unknown. Throws Error for a unit mask that the event lacks.
  std::optional<Counter> find(const EventSpec& spec);
  Counter generic(const GenericEvent& event);

  // Sets the highest precision, up to `most`, that every type of core accepts, and gives it.
  int raise_precision(std::vector<Encoding>& encodings, int most) const;

  bool any_available();
  // Why an event that is known has no encodings.
  std::string obstacle();
  // For suggestions.
  std::vector<std::string> known_names();

  const Pfm& pfm();
  [[nodiscard]] const std::vector<Pmu>& pmus() const { return pmus_; }

 private:
  enum class Family { kIntel, kAmd, kArm, kOther };

  [[nodiscard]] Family family() const;
  std::optional<Counter> nearest_on_arm(const LegacyEvent& event);
  Counter legacy(const LegacyEvent& event, const EventSpec& spec);
  std::optional<Counter> native(const std::string& name, const std::string& mask, bool must_fit);
  std::optional<Counter> from_sysfs(const std::string& name);
  std::optional<Counter> from_terms(const std::string& name);
  std::optional<Counter> raw(const std::string& name);

  [[nodiscard]] bool is_hybrid() const { return cores_.size() > 1; }
  [[nodiscard]] perf_event_attr trial_of(perf_event_attr attr) const;
  [[nodiscard]] bool samples_memory(const perf_event_attr& attr) const;
  void offer(Counter& counter, perf_event_attr attr, const Pmu* core);
  void offer_to_each_core(Counter& counter, const GenericEvent& event, bool name_the_core);

  Machine machine_;
  bool sampling_;
  std::vector<Pmu> pmus_;
  std::vector<Pmu> cores_;
  std::optional<Pfm> pfm_;
  int last_refusal_ = 0;
};

}  // namespace oprof
