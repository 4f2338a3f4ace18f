#pragma once

#include <cstddef>
#include <functional>

#include "libop/base/byte_reader.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// A ring that BPF programs write records to, and that is read without a system call.
class BpfRing {
 public:
  // `bytes` is a power of two, and a page at least.
  explicit BpfRing(std::size_t bytes);
  BpfRing(const BpfRing&) = delete;
  BpfRing& operator=(const BpfRing&) = delete;
  ~BpfRing();

  explicit operator bool() const;
  [[nodiscard]] const UniqueFd& map() const { return map_; }
  void drain(const std::function<void(Bytes record)>& take);

 private:
  std::size_t page_;
  std::size_t bytes_;
  UniqueFd map_;
  void* ours_;    // A page that starts with our position.
  void* theirs_;  // One with the kernel's, and then the ring's bytes twice over.
};

}  // namespace oprof
