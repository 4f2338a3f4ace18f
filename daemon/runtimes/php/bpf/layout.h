// Where one version of PHP keeps what we read. It is C, and needs only the __uN types.
#pragma once

enum { kPhpFunctionBytes = 184 };  // No field of a zend_op_array that we read lies further in.

// Offsets in a zend_op_array.
struct php_layout {
  __u16 instruction_count;
  __u16 instructions;
  __u16 file;
  __u16 first_line;
};

// A description's form. Those of a file's own code are the operand of the instruction that ran it.
enum php_form {
  kPhpMain = 0,
  kPhpEval = 1,
  kPhpInclude = 2,
  kPhpIncludeOnce = 4,
  kPhpRequire = 8,
  kPhpRequireOnce = 16,
  kPhpFunction = 32,
};
