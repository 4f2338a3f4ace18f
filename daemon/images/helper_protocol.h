// One packet each way: a request with its descriptors, and a reply.
#pragma once

#include <array>
#include <climits>
#include <string_view>

#include "daemon/images/jit_entries.h"
#include "libop/model/catalog.h"

namespace oprof {

inline constexpr std::string_view kHelperArgument = "--image-helper";
inline constexpr int kHelperSocket = 3;

// The binary, a memfd, and the root of its container, or else the binary again.
using HelperFds = std::array<int, 3>;

struct HelperRequest {
  bool with_rules = false;
  bool with_content_id = false;
  bool is_kernel = false;
  bool has_root = false;
  std::uint64_t member_at = 0;
  JitRequest jit;
  std::array<char, PATH_MAX> path{};
};

struct HelperReply {
  Nanoseconds cpu_time = 0;  // Since it started.
  std::uint64_t fault = 0;   // An ImageFault.
};

// Whether this program turns into a helper when run with kHelperArgument.
bool can_be_helper();

}  // namespace oprof
