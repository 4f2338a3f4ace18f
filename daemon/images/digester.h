// The work of the helper process: from a binary to its digest.
#pragma once

#include <string>

#include "daemon/images/digest.h"
#include "daemon/images/jit_entries.h"
#include "libop/image/elf_file.h"

namespace oprof {

struct DigestRequest {
  std::string path;  // To look for a debug file beside it. May be empty.
  bool with_rules = false;
  bool with_content_id = false;
  bool is_kernel = false;
  int root = -1;  // The directory that `path` starts from, if it is a container's.
  // If not 0, the binary is the one inside the file that has code at this offset.
  std::uint64_t member_at = 0;
  JitRequest jit;  // If it has a format, the file is no binary and the rest does not count.
};

// All but the content id.
DigestParts digest_binary(const ElfFile& binary, const DigestRequest& request);

// Writes the open file's digest, or its JIT entries, to `memfd`.
ImageFault digest_file(int fd, const DigestRequest& request, int memfd);

}  // namespace oprof
