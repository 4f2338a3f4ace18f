#pragma once

#include <sys/mman.h>

#include <type_traits>

#include "daemon/bpf/bpf_calls.h"

namespace oprof {

// A BPF array, mapped so that using it takes no system call. It starts as zeros.
template <typename Value>
class SharedArray {
  static_assert(std::is_trivially_copyable_v<Value> && sizeof(Value) % 8 == 0);

 public:
  explicit SharedArray(std::uint32_t size = 1)
      : size_(size),
        map_(make_bpf_array(sizeof(Value), BPF_F_MMAPABLE, size)),
        memory_(mmap(nullptr, bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, map_.get(), 0)) {}
  SharedArray(const SharedArray&) = delete;
  SharedArray& operator=(const SharedArray&) = delete;
  ~SharedArray() {
    if (*this) munmap(memory_, bytes());
  }

  explicit operator bool() const { return memory_ != MAP_FAILED; }
  Value& operator[](std::size_t index) const { return static_cast<Value*>(memory_)[index]; }
  [[nodiscard]] std::uint32_t size() const { return size_; }
  [[nodiscard]] const UniqueFd& map() const { return map_; }

 private:
  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(Value); }

  std::uint32_t size_;
  UniqueFd map_;
  void* memory_;
};

}  // namespace oprof
