// The work of the helper process: from a binary to the tables of a ParsedBinary.
#pragma once

#include <array>
#include <climits>
#include <string>

#include "daemon/parser/jit_entries.h"
#include "daemon/parser/parsed_binary.h"
#include "libop/image/elf_file.h"

namespace oprof {

// Asks for needs_of_units(), as an array of ranges.
struct UnitsRequest {
  std::array<std::uint64_t, 128> starts{};
  std::size_t count = 0;
};

// Plain data, which is sent to the helper as it is.
struct ParseRequest {
  bool with_rules = false;
  bool with_content_id = false;
  bool is_kernel = false;
  bool runtime_symbols_only = false;  // And its segments. That takes about a millisecond.
  int root = -1;  // The directory that `path` starts from, if it is a container's.
  // If not 0, the binary is the one inside the file that has code at this offset.
  std::uint64_t member_at = 0;
  UnitsRequest units;  // If it has any, only `member_at` counts beside it.
  JitRequest jit;      // If it has a format, the file is no binary and the rest does not count.
  std::array<char, PATH_MAX> path{};  // To look for a debug file beside it. May be empty.

  void set_path(const std::string& text) { text.copy(path.data(), path.size() - 1); }
};

// Writes the large tables, and gives all the rest but the content id.
BinaryTables parse_binary(const ElfFile& binary, const ParseRequest& request, TableWriter& out);

// Writes the open file's tables, its units' needs or its JIT entries to `memfd`.
ImageFault parse_file(int fd, const ParseRequest& request, int memfd);

}  // namespace oprof
