#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace oprof {

// Names kernel locks, and finds who asked for them.
class KernelLocks {
 public:
  struct Range {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    [[nodiscard]] bool holds(std::uint64_t address) const {
      return begin <= address && address < end;
    }
  };

  // From the text of /proc/kallsyms.
  explicit KernelLocks(std::string_view kallsyms = {});

  [[nodiscard]] bool knows_code() const { return text_.end != 0; }
  // Where locks have names. Empty unless the kernel has CONFIG_KALLSYMS_ALL.
  [[nodiscard]] Range static_data() const { return data_; }
  // "mmap_lock (rwsem, read)", or the class alone: "spinlock".
  [[nodiscard]] std::string name(std::uint64_t subject, std::uint32_t flags) const;
  // `frames` without the tracing and locking code at their start, or the zeros at their end.
  [[nodiscard]] std::span<const std::uint64_t> from_caller(std::span<const std::uint64_t> frames,
                                                           std::uint32_t flags) const;

 private:
  Range text_;
  Range data_;
  std::vector<Range> tracing_;
  std::vector<Range> spinning_;
  std::vector<Range> sleeping_;  // The scheduler too, which is a true caller of spinlocks.
  std::map<std::uint64_t, std::string> variables_;
};

}  // namespace oprof
