// Where one version of CPython keeps what we read. It is C, and needs only the __uN types.
#pragma once

enum { kPythonObjectBytes = 256 };  // No field of a frame or of code lies further in.

// A description's form has a byte each for the minor version, and the size of a text's characters.
enum { kNameWidthShift = 8, kFileWidthShift = 16 };

// Each is an offset in bytes, unless it says otherwise. One that a version lacks is 0.
struct python_layout {
  __u16 minor_version;
  __u16 runtime_interpreters;
  __u16 interpreter_next;
  __u16 interpreter_threads;

  __u16 thread_next;
  __u16 thread_id;
  __u16 thread_frame;
  // From 3.10 to 3.12, each call of the interpreter's loop has a "cframe" on the C stack.
  __u16 thread_cframe;
  __u16 cframe_previous;
  __u16 cframe_frame;  // Used if there is no thread_frame.

  __u16 frame_size;  // As far as we read it.
  __u16 frame_previous;
  __u16 frame_code;
  __u16 frame_instruction;
  __u16 frame_is_entry;
  __u16 frame_owner;
  __u16 frame_copy_index;  // Without a GIL, each thread may run a copy of the bytecode.

  __u16 code_size;  // As far as we read it.
  __u16 code_name;
  __u16 code_file;
  __u16 code_lines;
  __u16 code_first_line;
  __u16 code_instructions;
  __u16 code_copies;

  __u16 object_type;
  __u16 type_name;
  __u16 object_length;  // Of a string or of bytes.
  __u16 bytes_data;
  __u16 string_kind_shift;  // Of the kind in a string's state, in bits.
  __u16 ascii_data;
  __u16 unicode_data;
};
