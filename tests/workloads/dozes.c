// Faults for a tenth of a millisecond, then sleeps for nine tenths. Prints its CPU time and its
// faults. usage: dozes CPU_SECONDS
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static double seconds_on(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  volatile char* page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (; seconds_on(CLOCK_PROCESS_CPUTIME_ID) < atof(argv[1]); usleep(900)) {
    for (const double end = seconds_on(CLOCK_MONOTONIC) + 1e-4;
         seconds_on(CLOCK_MONOTONIC) < end;) {
      *page = 1;
      madvise((void*)page, 4096, MADV_DONTNEED);
    }
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("cpu_seconds %.4f faults %ld\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID), usage.ru_minflt);
  return 0;
}
