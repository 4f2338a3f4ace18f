// Preloaded, this opens page faults for every hardware event. The kernel steers their period as it
// does a counter's, so a machine with no counters takes the same path.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

#ifndef STAND_IN
#define STAND_IN PERF_COUNT_SW_PAGE_FAULTS
#endif

long syscall(long number, ...) {
  long word[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; i++) word[i] = va_arg(list, long);
  va_end(list);
  struct perf_event_attr attr;
  const struct perf_event_attr* asked = (const void*)word[0];
  if (number == SYS_perf_event_open && asked->type == PERF_TYPE_HARDWARE) {
    attr = *asked;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = STAND_IN;
    word[0] = (long)&attr;
  }
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}
