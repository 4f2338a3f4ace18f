// To be preloaded. V8's room for code then lies below 4 GiB, as it does by chance in 1 run of 100.
#define _GNU_SOURCE
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void* mmap64(void* address, size_t size, int protection, int flags, int fd, off64_t offset) {
  if (fd < 0 && (flags & MAP_FIXED) == 0 && size >> 27 != 0 && size >> 20 < 600) {
    address = NULL;
    flags |= MAP_32BIT;
  }
  return (void*)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}
