// What the BPF code and the daemon both know of V8. It is C, and needs only the __uN types.
#pragma once

// What differs between versions: offsets in objects, instance types, and places in arrays.
struct v8_layout {
  __u16 major_version;
  __u16 text_size;  // In units of kV8TextUnit. The interpreter's state is the start of that text.
  __u16 function_shared, function_context;
  __u16 shared_flags;
  __u16 scope_first_variable;
  __u16 bytecode_data;
  __u16 code_header;  // From the object that holds instructions to the first of them.
  __u16 code_data, code_flags, code_size, baseline_kind;
  __u16 deopt_literals, deopt_shared;  // The positions of inlined calls follow the second.
  __u16 first_context_type, last_context_type;
  __u16 script_type, shared_type, bytecode_type, code_type, stream_type;
  // The table of bytecodes' sizes: its distance from the text in two halves, and its length.
  __u16 sizes_low, sizes_high, sizes_length;
};

enum { kV8TextUnit = 1 << 16 };

// A code_description's `form`. Each starts with a v8_description. A function's name, file and
// table of positions follow, or a script's source.
enum v8_description_kind { kV8Function, kV8Source };

struct v8_description {
  __u64 process;  // The seed of its ids.
  __u64 text;
  __u64 script;
  __u64 script_key;
  __s32 line_offset;
  __u8 name_width, file_width, source_width;  // Of a character.
  struct v8_layout layout;
};

// Each frame takes two script_frames. The first has the offset in its bytecode, should it be an
// interpreted one. The second's `code` is its pc, and its `position` the four bytes before that.
//
// The first's `stack_offset` is that of its caller's stack pointer, with these in the low bits.
enum {
  kV8InHandler = 1,  // The registers are those of the interpreter's code for one of its bytecodes.
  kV8IsLeaf = 2,     // Its pc is the thread's, which may be in a callee that has no frame.
  kV8FrameFlags = 7,
};
