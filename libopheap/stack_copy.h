// Copies the calling thread's stack, which may be a coroutine's or a signal handler's, without ever
// touching memory that is not there.
#pragma once

#include <cstddef>
#include <cstdint>

namespace oprof::opheap {

// Call on the first thread.
void find_main_stack();

class StackCopy {
 public:
  StackCopy(std::uintptr_t stack_pointer, std::size_t most);

  [[nodiscard]] std::size_t size() const { return size_; }
  // Says how much of size() could be read.
  std::size_t copy_to(void* to) const;

 private:
  std::uintptr_t from_;
  std::size_t size_;
  bool is_readable_;
};

}  // namespace oprof::opheap
