#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace oprof {

// Where a member lies in one of the running kernel's structures, in bytes, by the kernel's BTF.
// Each of `members` is a member of the one before.
std::optional<std::uint32_t> kernel_member_offset(std::string_view structure,
                                                  std::span<const std::string_view> members);

}  // namespace oprof
