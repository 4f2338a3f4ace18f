// Where separate debug files are installed, and how to know the right one.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libop/image/elf_file.h"

namespace oprof {

// What a binary says of its debug file.
struct DebugFileKey {
  std::string binary_path;
  std::string build_id;
  DebugLink link;
  std::optional<ElfFile> binary;  // If it is at hand.

  static DebugFileKey of(const ElfFile& binary, std::string binary_path);
};

// Where it may be, best first, as paths in the binary's own file system.
std::vector<std::string> debug_file_candidates(const DebugFileKey& key);

// By build id where the binary has one, else by the checksum in its link.
bool is_debug_file_for(const ElfFile& candidate, const DebugFileKey& key);

// The first candidate that is the right one, moved to the binary's addresses.
using CandidateOpener = std::function<std::optional<ElfFile>(const std::string& path)>;
std::optional<ElfFile> find_debug_file(const DebugFileKey& key,
                                       const CandidateOpener& open = ElfFile::try_open);

// ".build-id/ab/cdef", to which debug files add ".debug".
std::string build_id_path(const std::string& build_id);

}  // namespace oprof
