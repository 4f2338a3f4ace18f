// Spends the first fifth of every period in early(), and the rest in late(), by the wall clock.
// Prints its CPU time.
// usage: lockstep PERIOD_NS CPU_SECONDS
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

#define WORKER(name)                          \
  __attribute__((noipa)) void name(void) {    \
    for (int i = 0; i < 1000; i++) sink += i; \
  }
WORKER(early)
WORKER(late)

static long long read_clock(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000000000LL + t.tv_nsec;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long long period = atoll(argv[1]);
  while (read_clock(CLOCK_PROCESS_CPUTIME_ID) < atof(argv[2]) * 1e9) {
    for (int i = 0; i < 5000; i++)
      (read_clock(CLOCK_MONOTONIC) % period < period / 5 ? early : late)();
  }
  printf("cpu_seconds %.4f\n", read_clock(CLOCK_PROCESS_CPUTIME_ID) / 1e9);
  return 0;
}
