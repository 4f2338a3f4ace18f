// Each gives its bytes to a parser of untrusted input. It throws Error if the parser refuses them.
#pragma once

#include <cstdlib>

#include "libop/base/byte_reader.h"

namespace oprof::fuzz {

void binary(Bytes input);  // ELF, symbols, PLT stubs, Go's table, and from there to rules.
void embedded_binary(Bytes input);
void packed_copy(Bytes input);  // Of a binary of 64 KiB.
void call_frames(Bytes input);
void machine_code(Bytes input);
void unwinding(Bytes input);
void jit_map(Bytes input);
void kallsyms(Bytes input);
void cpp_name(Bytes input);
void perf_data(Bytes input);
void results(Bytes input);  // Another tool's, in any format.
// An interval, and then rounds: a count of words, the words, the head, and lost frees.
void heap_ring(Bytes input);
void segment(Bytes input);
// Two chunks, uncompressed, after the first one's size.
void stored_chunk(Bytes input);
void archive(Bytes input);        // A tar file, uncompressed.
void specification(Bytes input);  // A word on each line.

inline void require(bool promise) {
  if (!promise) std::abort();
}

}  // namespace oprof::fuzz
