// One packet each way: a ParseRequest with its descriptors, and a reply.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "libop/base/time.h"

namespace oprof {

inline constexpr std::string_view kHelperArgument = "--image-helper";
inline constexpr int kHelperSocket = 3;

// The binary, a memfd, and the root of its container, or else the binary again.
using HelperFds = std::array<int, 3>;

struct HelperReply {
  Nanoseconds cpu_time = 0;  // Since it started.
  std::uint64_t fault = 0;   // An ImageFault.
};

// Call first in main() of any program that makes an ImageRegistry. The helper is that program
// run again; in it, this never returns.
void run_image_helper_if_asked(int argc, const char* const* argv);
// Whether this program turns into a helper when run with kHelperArgument.
bool can_be_helper();

}  // namespace oprof
