// Where one version of Ruby keeps what we read. It is C, and needs only the __uN types.
#pragma once

// Where a class keeps its name, and a singleton class its object.
enum ruby_class_storage { kRubyInTable, kRubyByShape, kRubyInFields };

// Each is an offset in bytes, unless it says otherwise. The state is the table of symbols' names.
struct ruby_layout {
  __s32 vm_from_state;  // Of the pointer to the VM, for kRubyByShape.
  __u16 vm_shapes;
  __u16 class_storage;
  __u16 class_object;
  __u16 singleton_flag;
  __u16 thread_context;
  __u16 frame_size;
  __u16 code_lines;
  __u16 first_line_shift;  // 1 where it is kept as a Ruby number.
  __u16 short_string;      // Where its bytes lie, if they are in the object.
};

// A description's form: these flags, and above them the code's rb_iseq_type.
enum { kRubyCFunction = 1, kRubySingletonMethod = 2, kRubyCodeTypeShift = 8 };
