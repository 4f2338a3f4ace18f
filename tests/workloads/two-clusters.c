// With -DKERNEL, a library to preload: it answers perf_event_open as Linux 6.1 does on an Arm
// big.LITTLE machine. Its two clusters are the CPUs $LITTLE and $BIG, with the PMU types 108 and
// 109, and every event counts page faults. With $REFUSE, it denies everything.
//
// Without, a program that takes 3,000 faults on $LITTLE and then 9,000 on $BIG.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static int cpu_of(const char* cluster) { return atoi(getenv(cluster)); }

#ifdef KERNEL
static long refuse(int errnum) {
  errno = errnum;
  return -1;
}

long syscall(long number, ...) {
  long word[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; i++) word[i] = va_arg(list, long);
  va_end(list);
  struct perf_event_attr attr;
  if (number == SYS_perf_event_open) {
    if (getenv("REFUSE")) return refuse(EACCES);
    attr = *(struct perf_event_attr*)word[0];
    const int cpu = (int)word[2];
    if (attr.type != PERF_TYPE_SOFTWARE) {
      if (attr.type == PERF_TYPE_HARDWARE && attr.config >> 32 != 0) return refuse(ENOENT);
      // A generic event goes to the first PMU that takes it.
      const int big = attr.type == 109 || (attr.type != 108 && cpu == cpu_of("BIG"));
      word[2] = cpu_of(big ? "BIG" : "LITTLE");
      if (cpu != -1 && cpu != word[2]) return refuse(ENOENT);
      attr.type = PERF_TYPE_SOFTWARE;
      attr.config = PERF_COUNT_SW_PAGE_FAULTS;
      attr.precise_ip = 0;
      word[0] = (long)&attr;
    }
  }
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}
#else
static void fault_on(const char* cluster, int times) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu_of(cluster), &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) exit(1);
  char* page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  while (times-- > 0) {
    *(volatile char*)page = 1;
    madvise(page, 4096, MADV_DONTNEED);
  }
}

int main(void) {
  fault_on("LITTLE", 3000);
  fault_on("BIG", 9000);
}
#endif
