// A language runtime makes frames that no binary describes. To add one, implement these two in a
// folder of its own, and list it in daemon/images/services.cpp.
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/binaries/address_space.h"
#include "daemon/code/frames.h"
#include "daemon/code/map_records.h"
#include "libop/cfi/architecture.h"
#include "libop/cfi/rule.h"

namespace oprof {

// A runtime's hooks for one process, between two execs. Safe on any thread, and never blocks: a
// hook that lacks something starts to find it out, and the sample waits.
class RuntimeProcess {
 public:
  // Step: how to unwind a thread that was stopped in generated code. Nothing if it must wait.
  virtual std::optional<Rule> rule_at(std::uint64_t address, Nanoseconds time,
                                      const Architecture& cpu) = 0;
  // The same for a frame that has made a call, which will return to `address`.
  virtual std::optional<Rule> rule_at_call(std::uint64_t /*address*/, Nanoseconds /*time*/,
                                           const Architecture& /*cpu*/) {
    return Rule{};
  }

  // Name: gives an image and a name to each frame of its own that is still Frame::kByRuntime.
  // It is called once, when all the process's runtimes are ready or the sample can wait no more.
  // The stack's bytes may be gone by then.
  virtual bool is_ready_to_name(const RawSample& sample, const Frames& stack) = 0;
  virtual void name(const RawSample& sample, const AddressSpace& space, Frames& stack) = 0;

 protected:
  ~RuntimeProcess() = default;
};

// Safe on any thread, and never blocks: what may is for the ImageWorkers.
class LanguageRuntime {
 public:
  LanguageRuntime() = default;
  LanguageRuntime(const LanguageRuntime&) = delete;
  LanguageRuntime& operator=(const LanguageRuntime&) = delete;
  virtual ~LanguageRuntime() = default;

  // Sees every executable mapping. True if it holds no code, and was made only to tell profilers.
  virtual bool notice(const MapRecord& record) = 0;
  // Null if the process is not one of this runtime's. It lasts for several seconds after its end.
  virtual RuntimeProcess* process_of(const RawSample& sample, const AddressSpace& space) = 0;

  // These four are as in ImageRegistry.
  virtual void process_ended(std::uint32_t pid) = 0;
  virtual void dispatch() = 0;
  virtual void begin_final() = 0;
  virtual void forget_unused() = 0;
};

}  // namespace oprof
