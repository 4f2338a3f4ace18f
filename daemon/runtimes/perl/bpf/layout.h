// How one build of Perl keeps what we read. It is C, and needs only the __uN types.
#pragma once

// The state is PL_curinterp; or, in a build that keeps its variables apart, PL_curstackinfo.
struct perl_layout {
  __s32 statement_from_state;  // Of PL_curcop in the latter. Else 0.
  __u16 is_threaded;
};

enum perl_form { kPerlSub, kPerlEval, kPerlMain };
