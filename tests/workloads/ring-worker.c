// Has a worker thread of io_uring, which never leaves the kernel, make random bytes.
// Exits with 77 if io_uring is not allowed.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static char buffer[1 << 20];

int main(void) {
  struct io_uring_params ring = {0};
  const int fd = (int)syscall(SYS_io_uring_setup, 1, &ring);
  if (fd < 0) return 77;
  char* queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
  struct io_uring_sqe* request =
      mmap(NULL, sizeof *request, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
  if (queues == MAP_FAILED || request == MAP_FAILED) return 1;
  *request = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                   .flags = IOSQE_ASYNC,
                                   .fd = open("/dev/urandom", O_RDONLY),
                                   .addr = (size_t)buffer,
                                   .len = sizeof buffer};
  while (clock() < CLOCKS_PER_SEC / 4) {
    ++*(unsigned*)(queues + ring.sq_off.tail);
    if (syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1) return 1;
    ++*(unsigned*)(queues + ring.cq_off.head);
  }
  return 0;
}
