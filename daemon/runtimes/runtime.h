// A language runtime makes frames that no binary describes. To add one, implement these two in a
// folder of its own, and list it in daemon/images/services.cpp.
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/binaries/address_space.h"
#include "daemon/code/frames.h"
#include "daemon/code/map_records.h"
#include "libop/cfi/architecture.h"
#include "libop/cfi/machine_state.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Where a thread is, in one of its frames.
struct ThreadState {
  std::uint64_t pc = 0;
  bool interrupted = true;  // Else `pc` is a return address.
  Registers registers;
};

enum class RuntimeWalk : std::uint8_t {
  kNotOwn,    // Nothing has changed.
  kAtCaller,  // The thread's state is that of the next frame which is not the runtime's.
  kEnded,     // Frames::end says why.
  kMustWait,  // Likewise, but a later try will get further.
};

// A runtime's hooks for one process, between two execs. Safe on any thread, and never blocks: a
// hook that lacks something starts to find it out, and the sample waits.
class RuntimeProcess {
 public:
  // Walk: for a runtime that knows its own frames. The thread is in the last of `frames`, which is
  // generated code. It puts that frame and its callers there, as far as they are its own.
  virtual RuntimeWalk walk(const RawSample& /*sample*/, const StackCopy& /*stack*/,
                           ThreadState& /*thread*/, Frames& /*frames*/) {
    return RuntimeWalk::kNotOwn;
  }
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

  // These are as in ImageRegistry.
  [[nodiscard]] virtual bool stacks_need_live_process() { return false; }
  virtual void process_ended(std::uint32_t pid) = 0;
  virtual void dispatch() = 0;
  virtual void begin_final() = 0;
  virtual void forget_unused() = 0;
};

}  // namespace oprof
