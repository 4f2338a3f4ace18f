// Each gives its bytes to a parser of untrusted input. scripts/fuzz builds and runs them.
#pragma once

#include <cstdlib>

#include "libop/base/byte_reader.h"

namespace oprof::fuzz {

void binary(Bytes input);  // ELF, symbols, PLT stubs, Go's table, and from there to rules.
void call_frames(Bytes input);
void machine_code(Bytes input);
void unwinding(Bytes input);
void jit_map(Bytes input);
void kallsyms(Bytes input);
void cpp_name(Bytes input);
void perf_data(Bytes input);
void stored_chunk(Bytes input);

inline void require(bool promise) {
  if (!promise) std::abort();
}

}  // namespace oprof::fuzz
