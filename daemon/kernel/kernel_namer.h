#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "daemon/bpf/shared_array.h"
#include "daemon/code/code_image.h"
#include "libop/base/unique_fd.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Asks the running kernel for the names of its own functions, one at a time, through a small BPF
// program. Having it print all of /proc/kallsyms takes 70 ms, and a run needs a hundredth of that.
// Safe on any thread.
class KernelNamer {
 public:
  // Null before Linux 5.16, without privilege, or where kernel.kptr_restrict hides addresses.
  static std::unique_ptr<KernelNamer> open();

  [[nodiscard]] AddressRange text() const { return text_; }
  // Nothing outside text().
  [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t address) const;
  // The one that is there now.
  [[nodiscard]] std::optional<NamedCode> bpf_program_at(std::uint64_t address) const;

 private:
  // Given an address, the program writes the text, and else the reverse.
  struct Exchange {
    std::uint64_t address = 0;
    std::array<char, 632> text{};
  };

  [[nodiscard]] bool run() const;
  [[nodiscard]] std::uint64_t address_of(std::string_view name) const;
  [[nodiscard]] std::optional<NamedCode> ask(std::uint64_t address) const;

  SharedArray<Exchange> exchange_;
  UniqueFd program_;
  AddressRange text_;
  mutable std::mutex mutex_;
  mutable std::map<std::uint64_t, NamedCode> known_;  // By end.
};

}  // namespace oprof
