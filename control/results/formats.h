// The readers of other tools' output. Each throws Error if its input is cut off or damaged, with a
// cause that follows the file's name.
#pragma once

#include <cstdint>
#include <string_view>

#include "control/results/results.h"

namespace oprof {

// Also cachegrind's. If its functions were separated by that many callers, stacks end there.
void read_callgrind(std::string_view text, Results& results, std::uint32_t known_callers);
void read_massif(std::string_view text, Results& results);
// One document, or one after another. The counts go to that task.
void read_gcov_json(std::string_view text, Results& results, TaskId task);
void read_lcov(std::string_view text, Results& results);
void read_gmon(std::string_view bytes, Results& results);
void read_pprof(std::string_view bytes, Results& results);
void read_folded(std::string_view text, Results& results);

// The XML of memcheck, helgrind or drd, with stacks of at most `depth` frames. Unlike the others it
// keeps what it can of a file that is cut off, and then gives false.
bool read_valgrind_errors(std::string_view xml, Results& results, std::uint32_t depth);

struct ResultFormat {
  const char* name = "";
  void (*read)(std::string_view, Results&) = nullptr;
};
// By the start of a file, once it is decompressed. Null if it is none that can be imported.
const ResultFormat* result_format_of(std::string_view start);

}  // namespace oprof
