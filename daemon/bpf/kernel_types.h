#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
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
  // BTF of only these structures and what lies inside them, enough to find their fields by.
  [[nodiscard]] std::string subset(std::initializer_list<const char*> structures) const;

 private:
  [[nodiscard]] std::int32_t find_structure(const char* name) const;

  mutable std::map<std::string, std::int32_t> structures_;  // Each search passes all the types.
  std::shared_ptr<btf> types_;
};

}  // namespace oprof
