#pragma once

#include <span>

#include "daemon/code/frames.h"
#include "daemon/runtimes/capture/script_language.h"

namespace oprof {

// For a language that needs more than its descriptions to name its frames, or joins them to the
// native ones in a way of its own. Safe on any thread, and never blocks.
class ScriptNamer {
 public:
  virtual ~ScriptNamer() = default;

  // `record` is a code_description.
  virtual void add_description(Bytes record, Nanoseconds now) = 0;
  virtual void forget_old(Nanoseconds now) = 0;
  // For a sample that waits for something else. Its process may have ended by the time of name().
  virtual void prepare(const RawSample& sample, std::span<const bpf::script_frame> captured) = 0;
  // False, and the stack is as it was, if the sample may wait and a later try will do better.
  virtual bool name(const RawSample& sample, std::span<const bpf::script_frame> captured,
                    Frames& stack, bool may_wait) = 0;
  // Starts to find out what samples are waiting for.
  virtual void dispatch() = 0;
};

}  // namespace oprof
