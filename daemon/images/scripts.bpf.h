// Captures the script frames of a thread, whatever its language.
#pragma once

#include "daemon/runtimes/perl/bpf/frames.h"
#include "daemon/runtimes/php/bpf/frames.h"
#include "daemon/runtimes/python/bpf/frames.h"
#include "daemon/runtimes/ruby/bpf/frames.h"
#include "daemon/runtimes/v8/bpf/frames.h"

enum whose_frames {
  kSampledThread,  // The one that runs this, interrupted anywhere.
  kWaitingThread,  // The one that runs this, in a system call.
  kOtherThread,
};

static __always_inline bool runs(const struct script_walk* walk,
                                 const enum script_language language) {
  return (script_languages >> language & 1) && walk->interpreter->language == language;
}

// Gives the size of `scratch->capture`, or 0 if there are no frames.
static __always_inline __u64 capture_script(struct script_scratch* scratch,
                                            struct task_struct* task,
                                            const enum whose_frames whose) {
  struct script_walk walk = {.scratch = scratch, .other = whose == kOtherThread ? task : 0};
  if (!script_languages || !begin_walk(&walk, task, whose == kSampledThread)) return 0;
  if (runs(&walk, kPythonLanguage)) capture_python(&walk, task);
  if (runs(&walk, kPhpLanguage)) capture_php(&walk, task);
  if (runs(&walk, kRubyLanguage)) capture_ruby(&walk, task);
  if (runs(&walk, kPerlLanguage)) capture_perl(&walk, task);
  if (runs(&walk, kJavaScriptLanguage)) capture_javascript(&walk, task);
  __u64 count = scratch->capture.count;
  barrier_var(count);
  if (count == 0 || count > kMostScriptFrames) return 0;
  return __builtin_offsetof(struct script_capture, frames) + count * sizeof(struct script_frame);
}
