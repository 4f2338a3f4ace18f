// How an error that a checker found is stored: as counts of these events, at the first frame
// outside the allocator and the checker. A run without errors has one count of 0.
#pragma once

#include <string_view>

namespace oprof {

inline constexpr std::string_view kErrorsEvent = "ERRORS";  // Occurrences, or leaked blocks.
inline constexpr std::string_view kLeakedBytesEvent = "LEAKED_BYTES";

// A Profile has these labels only if Detail::label is kErrorRemarkKey.
inline constexpr std::string_view kErrorKindKey = "error_kind";  // As Valgrind names it.
// With a number after it: first the message, then each further remark, perhaps with a stack.
inline constexpr std::string_view kErrorRemarkKey = "error_remark_";

}  // namespace oprof
