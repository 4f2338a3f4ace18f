// Tracepoints, uprobes, kprobes, watchpoints, USDT probes and timed calls.
//
// Probes are made through the kernel's uprobe and kprobe PMUs, never by writing to tracefs: they
// then belong to a descriptor, and go when the process does, however it ends.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "events/machine.h"
#include "events/resolve.h"
#include "events/spec.h"
#include "events/tracepoints.h"
#include "libop/base/error.h"

namespace oprof {

// The event is well formed, but this kernel or this user cannot have it.
class Unavailable : public Error {
 public:
  using Error::Error;
};

struct Probe {
  std::string description;
  Encoding encoding;                      // Unless it has the following.
  std::shared_ptr<const ProbePlan> plan;  // For what perf events alone cannot do.
};

class Probes {
 public:
  explicit Probes(Machine machine) : machine_(std::move(machine)) {}

  // Rewrites the spec's words in their canonical form. Throws Error, or Unavailable.
  Probe find(EventSpec& spec);
  // One for each tracepoint that its globs match, or else the spec itself. Throws Error.
  std::vector<EventSpec> expand(const EventSpec& spec);

  bool is_tracepoint(const std::string& subsystem, const std::string& event);
  const Tracepoints& tracepoints();
  // Why this machine offers no events from that source; empty if it does.
  std::string obstacle(EventSource source);

 private:
  std::optional<std::uint64_t> tracepoint_id(std::string& subsystem, std::string& event);
  [[nodiscard]] std::optional<std::uint32_t> pmu_type(const std::string& name) const;
  [[nodiscard]] Encoding dynamic_probe(const std::string& pmu, std::string target,
                                       std::uint64_t offset) const;
  Probe tracepoint(EventSpec& spec);
  Probe uprobe(EventSpec& spec) const;
  [[nodiscard]] Probe kprobe(const EventSpec& spec) const;
  Probe watchpoint(EventSpec& spec) const;
  Probe calls(EventSpec& spec) const;
  Probe usdt(EventSpec& spec) const;
  [[nodiscard]] Probe planned(std::string description, ProbePlan plan) const;

  Machine machine_;
  std::optional<Tracepoints> tracepoints_;
  std::size_t matched_tracepoints_ = 0;
};

}  // namespace oprof
