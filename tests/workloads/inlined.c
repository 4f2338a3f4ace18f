/* Spends its time in a function that exists only inlined, and in system calls.
 * usage: inlined HOT_SECONDS STEADY_SECONDS [READ_SECONDS], of its own CPU time */
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void inner(void) {
  for (int i = 0; i < 1000000; i++) sink += i; /* the hot line */
}

static inline __attribute__((always_inline)) void middle(void) { inner(); }

__attribute__((noipa)) void outer(double seconds) {
  for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) middle();
}

__attribute__((noipa)) void steady(double seconds) {
  for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
    for (int i = 0; i < 1000000; i++) sink ^= i;
  }
}

__attribute__((noipa)) void reader(double seconds) {
  static char block[1 << 20];
  int fd = open("/dev/zero", O_RDONLY);
  for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
    for (int i = 0; i < 20; i++) sink += read(fd, block, sizeof block);
  }
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  outer(atof(argv[1]));
  steady(atof(argv[2]));
  if (argc > 3) reader(atof(argv[3]));
  return 0;
}
