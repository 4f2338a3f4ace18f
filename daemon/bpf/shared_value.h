#pragma once

#include <sys/mman.h>

#include <type_traits>

#include "daemon/bpf/bpf_calls.h"

namespace oprof {

// A BPF array of one value, mapped so that using it takes no system call. It starts as zeros.
template <typename Value>
class SharedValue {
  static_assert(std::is_trivially_copyable_v<Value>);

 public:
  SharedValue()
      : map_(make_bpf_value(sizeof(Value), BPF_F_MMAPABLE)),
        memory_(mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED, map_.get(), 0)) {}
  SharedValue(const SharedValue&) = delete;
  SharedValue& operator=(const SharedValue&) = delete;
  ~SharedValue() {
    if (*this) munmap(memory_, sizeof(Value));
  }

  explicit operator bool() const { return memory_ != MAP_FAILED; }
  Value& operator*() const { return *static_cast<Value*>(memory_); }
  [[nodiscard]] const UniqueFd& map() const { return map_; }

 private:
  UniqueFd map_;
  void* memory_;
};

}  // namespace oprof
