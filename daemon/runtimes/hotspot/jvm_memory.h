// Reads a live JVM, which may change or free anything meanwhile, and may be hostile.
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>

#include "daemon/code/process_pages.h"

namespace oprof {

// What was read cannot be what it was taken for.
struct TornRead : std::exception {};
// The process has ended, or has called exec.
struct JvmGone : std::exception {};

// An integer or a pointer in one of the JVM's structures.
struct JvmField {
  std::uint32_t offset = 0;
  std::uint8_t size = 0;  // 0 if this version has no such field.

  explicit operator bool() const { return size != 0; }
  // From a copy of the structure. Throws TornRead if that is too short.
  [[nodiscard]] std::uint64_t in(const std::string& structure) const;
};

// Each read can hang, and throws one of those two if it fails.
class JvmMemory {
 public:
  explicit JvmMemory(int fd) : fd_(fd) {}
  // The same, but with each page as it first found it. That spares half of the system calls.
  [[nodiscard]] JvmMemory snapshot() const;

  [[nodiscard]] std::string bytes(std::uint64_t address, std::uint64_t size) const;
  [[nodiscard]] std::uint64_t field(std::uint64_t structure, JvmField field) const;
  [[nodiscard]] std::uint64_t word(std::uint64_t address) const { return field(address, {0, 8}); }
  // A long one is cut short.
  [[nodiscard]] std::string c_string(std::uint64_t address) const;

 private:
  [[nodiscard]] std::string at_most(std::uint64_t address, std::uint64_t size) const;

  int fd_;
  mutable std::optional<ProcessPages> pages_;
};

}  // namespace oprof
