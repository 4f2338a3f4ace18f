// Spins below a function that has a return probe on it, as bpftrace would put there.
// usage: return-probe UPROBE_PMU_TYPE; build it with -no-pie
#include <linux/perf_event.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

extern char file_start[] __asm__("__executable_start");
static volatile unsigned sink;

__attribute__((noinline)) void spin(void) {
  while (clock() < CLOCKS_PER_SEC / 4) {
    for (int i = 0; i < 100000; i++) sink++;
  }
}

__attribute__((noinline)) void probed(void) {
  spin();
  sink++;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const struct perf_event_attr probe = {.type = (unsigned)strtol(argv[1], NULL, 10),
                                        .size = sizeof probe,
                                        .config = 1,
                                        .uprobe_path = (size_t) "/proc/self/exe",
                                        .probe_offset = (size_t)probed - (size_t)file_start};
  if (syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0) < 0) return 1;
  probed();
  return 0;
}
