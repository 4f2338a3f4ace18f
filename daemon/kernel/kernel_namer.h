#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "daemon/bpf/programs.h"
#include "daemon/code/code_image.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Asks the running kernel for the names of its own functions, one at a time, through a small BPF
// program. Having it print all of /proc/kallsyms takes 70 ms, and a run needs a hundredth of that.
// Safe on any thread.
class KernelNamer {
 public:
  // Null before Linux 5.16, without privilege, or where kernel.kptr_restrict hides addresses.
  static std::unique_ptr<KernelNamer> open();
  KernelNamer();

  [[nodiscard]] AddressRange text() const { return text_; }
  // Nothing outside text().
  [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t address) const;
  // The one that is there now.
  [[nodiscard]] std::optional<NamedCode> bpf_program_at(std::uint64_t address) const;

 private:
  [[nodiscard]] std::uint64_t address_of(std::string_view name) const;
  [[nodiscard]] std::optional<NamedCode> ask(std::uint64_t address) const;

  BpfObject object_;
  bpf::name_query* query_ = nullptr;
  AddressRange text_;
  mutable std::mutex mutex_;
  mutable std::map<std::uint64_t, NamedCode> known_;  // By end.
};

}  // namespace oprof
