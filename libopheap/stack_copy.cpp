#include "libopheap/stack_copy.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include "libopheap/system.h"

extern "C" [[gnu::weak]] void* glibc_stack_end asm("__libc_stack_end");

namespace oprof::opheap {
namespace {

constexpr std::uintptr_t kPage = 4096;  // Or a part of one.
constexpr std::uintptr_t kDeepestOwnStack = 64 << 20;
constexpr std::uintptr_t kForeignStackCopy = 32 << 10;

std::uintptr_t main_stack_top;
pthread_t main_thread;
thread_local std::uintptr_t readable_from;  // Up to the top of this thread's own stack.

// C libraries put a thread's own data on top of its stack, except for the first thread's.
std::uintptr_t own_stack_top() {
  const pthread_t self = pthread_self();
  return self == main_thread ? main_stack_top : (std::uintptr_t)self;
}

// It moves no waiter, and only compares the word.
bool can_read(std::uintptr_t address) {
  return syscall(SYS_futex, address, long{FUTEX_CMP_REQUEUE_PRIVATE}, 0L, 0L, address, 0L) == 0 ||
         errno == EAGAIN;
}

// A guard page or a gap lies between a thread's own stack and any other.
bool is_on_own_stack(std::uintptr_t stack_pointer, std::uintptr_t top) {
  if (top - stack_pointer > kDeepestOwnStack) return false;
  if (readable_from == 0) readable_from = top & -kPage;
  while (readable_from > stack_pointer) {
    const std::uintptr_t page = readable_from - kPage;
    if (!can_read(page)) return false;
    readable_from = page;
  }
  return true;
}

// The program's memcpy may be AddressSanitizer's, which forbids reading between variables.
void copy_unwatched(void* to, const void* from, std::size_t size) {
  const auto copy_pieces = [&]<std::size_t kPiece>(std::size_t at) {
    for (; at + kPiece <= size; at += kPiece) {
      __builtin_memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, kPiece);
      asm volatile("" : : : "memory");  // Or the compiler makes it a call again.
    }
    return at;
  };
  copy_pieces.operator()<8>(copy_pieces.operator()<64>(0));
}

}  // namespace

void find_main_stack() {
  main_thread = pthread_self();
  main_stack_top = &glibc_stack_end != nullptr
                       ? reinterpret_cast<std::uintptr_t>(glibc_stack_end) + 2 * sizeof(void*)
                       : getauxval(AT_RANDOM);
}

StackCopy::StackCopy(std::uintptr_t stack_pointer, std::size_t most) : from_(stack_pointer) {
  const std::uintptr_t top = own_stack_top();
  is_readable_ = is_on_own_stack(stack_pointer, top);
  size_ = is_readable_ ? top - stack_pointer : kForeignStackCopy;
  size_ = (size_ < most ? size_ : most) & -sizeof(void*);
}

std::size_t StackCopy::copy_to(void* to) const {
  if (is_readable_) {
    copy_unwatched(to, pointer_to<void>(from_), size_);
    return size_;
  }
  // The kernel stops at the first piece that it cannot read.
  iovec pieces[kForeignStackCopy / kPage + 1];
  std::size_t count = 0;
  for (std::uintptr_t at = from_; at < from_ + size_; at = (at & -kPage) + kPage) {
    pieces[count++] = {pointer_to<void>(at), kPage - at % kPage};
  }
  const iovec whole{to, size_};
  const long size =
      syscall(SYS_process_vm_readv, syscall(SYS_gettid), &whole, 1L, pieces, count, 0L);
  return size < 0 ? 0 : size;
}

}  // namespace oprof::opheap
