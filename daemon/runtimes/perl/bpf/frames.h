// Reads a thread's Perl frames. All that it reads may be half written, or hostile.
//
// Perl has a stack of contexts, and starts another for a sort, a tie or a signal. A context of a
// sub or an eval holds its caller's statement, so each frame's line comes from the one within it.
#pragma once

#include "daemon/runtimes/capture/capture.bpf.h"
#include "daemon/runtimes/perl/bpf/layout.h"

// All versions agree on these, and on the structures below.
enum {
  kPerlVariables = 208,  // In an interpreter.
  kPerlContextBytes = 104,
  kPerlGlobName = 32,  // In its body, before its package.
  kPerlPackageName = 32,
  kPerlValueFlags = 12,
  kPerlKeySize = 4,
  kPerlKeyData = 8,

  kPerlArray = 11,
  kPerlContextTypeMask = 0xf,
  kPerlSubContext = 9,
  kPerlFormatContext = 10,
  kPerlEvalContext = 11,
  kPerlRegexFake = 0x80,  // A second context for the same sub.
  kPerlHasOwnName = 0x8000,
  kPerlIsLexical = 0x10000,
};

struct perl_variables {
  __u64 statement, values, stack;
};

struct perl_stack {  // A PERL_SI.
  __u64 values, contexts, previous, next;
  __s32 top, size, top_frame;
};

struct perl_context {  // The start of a PERL_CONTEXT that is a frame.
  __u8 type;
  __u64 sp, statement, saved[3], return_to;
  __s32 outer_frame;
  __u64 pad, sub;
};

struct perl_statement {  // The start of a COP.
  __u64 next, sibling, handler, target;
  __u32 type, line;
  __u64 package, file;
};

struct perl_sub {  // An XPVCV.
  __u64 head[4], package, start, root, name, file, pads, outside;
  __u32 sequence, flags;
  __s32 depth;
};

struct perl_scratch {
  struct perl_variables variables;  // Of the frames that are still to be read.
  struct perl_stack stack;
  struct perl_context context;
  struct perl_statement statement;
  struct perl_statement start;
  struct perl_sub sub;
  __u64 known_sub;  // The one that `id` is of.
  __u64 id;
  __u64 is_main_thread;
  __u64 is_whole;
};
_Static_assert(sizeof(struct perl_scratch) <= sizeof((struct script_scratch*)0)->own, "");

#define PERL_CONTEXT(walk)                                       \
  struct perl_scratch* const perl = (void*)(walk)->scratch->own; \
  const struct perl_layout* const layout = (void*)(walk)->interpreter->layout

static __always_inline bool is_perl_interpreter(const struct script_walk* walk, __u64 interpreter) {
  struct perl_variables* variables = &((struct perl_scratch*)walk->scratch->own)->variables;
  // Its stack of values is an array, and is that of its stack of contexts.
  return read_memory(walk, variables, sizeof *variables, interpreter + kPerlVariables) &&
         variables->values && variables->stack &&
         read_word(walk, variables->stack) == variables->values &&
         (__u8)read_word(walk, variables->values + kPerlValueFlags) == kPerlArray;
}

THREAD_LOCAL_POINTER(perl_interpreter, is_perl_interpreter)

// With the NUL and the byte of flags that follow it.
static __always_inline struct script_span perl_key(const struct script_walk* walk, __u64 key) {
  const __u32 size = key ? read_word(walk, key + kPerlKeySize) : 0;
  return (struct script_span){key + kPerlKeyData, size ? size + 2 : 0};
}

static __always_inline void read_perl_names(const struct script_walk* walk) {
  struct perl_scratch* const perl = (void*)walk->scratch->own;
  const __u64* words = walk->scratch->words;
  __u64 name = perl->sub.name;
  __u64 package = perl->sub.flags & kPerlIsLexical ? 0 : perl->sub.package;
  if (!(perl->sub.flags & kPerlHasOwnName)) {  // Then that is a glob.
    read_words(walk, 2, read_word(walk, name) + kPerlGlobName);
    name = words[0];
    package = words[1];
  }
  walk->scratch->texts[kNameText] = perl_key(walk, name);
  // A package has one name, or a number of them.
  __u64 package_name = 0;
  if (package && read_words(walk, 4, read_word(walk, package) + kPerlPackageName)) {
    package_name = words[3] >> 32 ? read_word(walk, words[0]) : words[0];
  }
  walk->scratch->texts[kScopeText] = perl_key(walk, package_name);
}

// Without threads, a file is a glob, whose name is "_<" and the path.
static __always_inline struct script_span perl_file(const struct script_walk* walk) {
  PERL_CONTEXT(walk);
  const __u64 file = perl->statement.file;
  if (layout->is_threaded) return c_string_at(walk, file);
  const struct script_span key =
      perl_key(walk, read_word(walk, read_word(walk, file) + kPerlGlobName));
  return (struct script_span){key.address + 2, key.size > 4 ? key.size - 4 : 0};
}

// Sets `id`, and `statement` to where that frame is.
static __always_inline void identify_perl_frame(const struct script_walk* walk, __u32 form) {
  struct perl_scratch* const perl = (void*)walk->scratch->own;
  struct script_scratch* scratch = walk->scratch;
  const __u64 sub = form == kPerlSub ? perl->context.sub : 0;
  const bool is_read =
      read_memory(walk, &perl->statement, sizeof perl->statement, perl->variables.statement);
  // Reads are most of the cost, and deep stacks mostly come from recursion.
  if (is_read && sub && sub == perl->known_sub) return;
  perl->known_sub = sub;
  perl->id = 0;
  if (!is_read) return;
  scratch->description.form = form;
  scratch->description.first_line = form == kPerlMain;
  scratch->texts[kScopeText].size = scratch->texts[kNameText].size = 0;
  if (sub) {
    if (!read_memory(walk, &perl->sub, sizeof perl->sub, read_word(walk, sub))) return;
    read_perl_names(walk);
    if (read_memory(walk, &perl->start, sizeof perl->start, perl->sub.start) &&
        perl->start.handler == perl->statement.handler) {
      scratch->description.first_line = perl->start.line;
      // Before its first statement and after its last, the current one is its caller's.
      if (perl->variables.statement == perl->context.statement && perl->sub.depth <= 1) {
        perl->statement = perl->start;
      }
    }
  }
  scratch->texts[kFileText] = perl_file(walk);
  perl->id = identify_by_texts(walk, 0);
}

static long read_perl_frame(__u32 step, struct script_walk* walk) {
  struct perl_scratch* const perl = (void*)walk->scratch->own;
  const __s32 place = perl->stack.top_frame;
  __u32 form = kPerlMain;
  if (place < 0 && perl->stack.previous) {
    return !read_memory(walk, &perl->stack, sizeof perl->stack, perl->stack.previous);
  }
  if (place >= 0) {
    if (!read_memory(walk, &perl->context, sizeof perl->context,
                     perl->stack.contexts + (__u64)place * kPerlContextBytes) ||
        perl->context.outer_frame >= place) {
      return 1;
    }
    perl->stack.top_frame = perl->context.outer_frame;
    const __u8 type = perl->context.type & kPerlContextTypeMask;
    if (type < kPerlSubContext || type > kPerlEvalContext) return 1;
    form = type == kPerlEvalContext ? kPerlEval : kPerlSub;
    // It has no sub for a moment as it comes and goes.
    if (form == kPerlSub && (!perl->context.sub || (perl->context.type & kPerlRegexFake))) return 0;
  }
  identify_perl_frame(walk, form);
  // While the main program is compiled, its statement has no handler or leads to itself.
  const bool is_run = perl->statement.handler && perl->statement.next != perl->variables.statement;
  const bool is_called_by_c = !perl->context.return_to || (place == 0 && perl->stack.previous);
  const bool has_loop =
      form == kPerlMain ? is_run && perl->is_main_thread : form == kPerlSub && is_called_by_c;
  perl->is_whole = form == kPerlMain;
  if (perl->is_whole && !has_loop && walk->scratch->capture.count == 0) return 1;
  if (!add_frame(walk->scratch, perl->id, perl->statement.line)) return 1;
  if (has_loop) end_native_frame(walk->scratch, 0);
  perl->variables.statement = perl->context.statement;
  return place < 0;
}

static __always_inline bool read_perl_variables(struct script_walk* walk) {
  PERL_CONTEXT(walk);
  const __u64 state = walk->program->state;
  const __u64 own = layout->is_threaded ? perl_interpreter(walk) : 0;
  if (own) return read_memory(walk, &perl->variables, sizeof perl->variables, own + kPerlVariables);
  if (!perl->is_main_thread) return 0;
  if (!layout->statement_from_state) return is_perl_interpreter(walk, read_word(walk, state));
  perl->variables.statement = read_word(walk, state + layout->statement_from_state);
  perl->variables.stack = read_word(walk, state);
  return 1;
}

static __always_inline void capture_perl(struct script_walk* walk, struct task_struct* task) {
  struct perl_scratch* const perl = (void*)walk->scratch->own;
  perl->is_main_thread = task->pid == task->tgid;
  perl->known_sub = perl->is_whole = 0;
  if (!read_perl_variables(walk) || !perl->variables.statement ||
      !read_memory(walk, &perl->stack, sizeof perl->stack, perl->variables.stack)) {
    return;
  }
  bpf_loop(3 * kMostScriptFrames, read_perl_frame, walk, 0);
  if (!perl->is_whole) add_frame(walk->scratch, 0, 0);
}
