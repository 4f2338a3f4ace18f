#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct btf;

namespace oprof {

// The running kernel's description of its own types (BTF). It takes megabytes, so keep it briefly.
class KernelTypes {
 public:
  static constexpr const char* kPath = "/sys/kernel/btf/vmlinux";

  // Knows nothing if the kernel has none.
  KernelTypes();

  explicit operator bool() const { return types_ != nullptr; }
  [[nodiscard]] bool has_tracepoint(const std::string& name) const;
  // In bytes. Each of `members` is a member of the one before.
  [[nodiscard]] std::optional<std::uint32_t> offset_of(
      const char* structure, std::initializer_list<std::string_view> members) const;

 private:
  std::shared_ptr<btf> types_;
};

}  // namespace oprof
