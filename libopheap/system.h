// Everything here may run in a signal handler, in a fork's child and inside the allocator's first
// call. So nothing takes a lock or allocates, and system calls are made directly: the C library's
// wrappers may cancel the thread, or be another preloaded library's.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <type_traits>

namespace oprof::opheap {

inline constexpr std::int64_t kSecond = 1'000'000'000;

class KeptErrno {
 public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno&) = delete;
  KeptErrno& operator=(const KeptErrno&) = delete;
  ~KeptErrno() { errno = kept_; }

 private:
  int kept_ = errno;
};

template <typename T>
T load(const T& place) {
  return __atomic_load_n(&place, __ATOMIC_ACQUIRE);
}

template <typename T>
void store(T& place, std::type_identity_t<T> value) {
  __atomic_store_n(&place, value, __ATOMIC_RELEASE);
}

template <typename T>
bool replace(T& place, T expected, T value) {
  return __atomic_compare_exchange_n(&place, &expected, value, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE);
}

template <typename T>
T* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Null if it fails.
inline void* map_memory(void* at, std::size_t size, long flags, long fd = -1) {
  const long address = syscall(SYS_mmap, at, size, long{PROT_READ | PROT_WRITE}, flags, fd, 0L);
  return address == -1 ? nullptr : pointer_to<void>(address);
}

inline std::int64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace oprof::opheap
