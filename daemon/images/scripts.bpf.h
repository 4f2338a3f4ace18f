// Captures the script frames of a thread, whatever its language.
#pragma once

#include "daemon/runtimes/perl/bpf/frames.h"
#include "daemon/runtimes/php/bpf/frames.h"
#include "daemon/runtimes/python/bpf/frames.h"
#include "daemon/runtimes/ruby/bpf/frames.h"
#include "daemon/runtimes/v8/bpf/frames.h"

enum whose_frames {
  kWaitingThread,  // The one that runs this, in a system call.
  kOtherThread,
};

static __always_inline bool runs(const struct script_walk* walk, const __u32 languages,
                                 const enum script_language language) {
  return (languages >> language & 1) && walk->interpreter->language == language;
}

// `languages` has a bit for each reader that the verifier is to see. Gives the size of the
// scratch's `capture`, or 0 if there are no frames.
static __always_inline __u64 read_script_frames(struct script_walk* walk, struct task_struct* task,
                                                const __u32 languages) {
  struct script_scratch* scratch = walk->scratch;
  if (runs(walk, languages, kPythonLanguage)) capture_python(walk, task);
  if (runs(walk, languages, kPhpLanguage)) capture_php(walk, task);
  if (runs(walk, languages, kRubyLanguage)) capture_ruby(walk, task);
  if (runs(walk, languages, kPerlLanguage)) capture_perl(walk, task);
  if (runs(walk, languages, kJavaScriptLanguage)) capture_javascript(walk, task);

  __u64 count = scratch->capture.count;
  barrier_var(count);
  if (count == 0 || count > kMostScriptFrames) return 0;
  return __builtin_offsetof(struct script_capture, frames) + count * sizeof(struct script_frame);
}

// For a SCRIPT_PROGRAM. Gives the same.
static __always_inline __u64 capture_script(struct script_scratch* scratch,
                                            struct task_struct* task,
                                            const enum whose_frames whose) {
  struct script_walk walk = {.scratch = scratch, .other = whose == kOtherThread ? task : 0};
  if (!script_languages || !begin_walk(&walk, task, /*may_search=*/0)) return 0;
  return read_script_frames(&walk, task, script_languages);
}
