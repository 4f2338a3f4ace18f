// Two threads, each held to a CPU of its own, that spend the same CPU time in different functions.
// Prints each function's CPU.
// usage: twins [seconds]
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double wanted = 1;
static cpu_set_t allowed;

static double cpu_seconds(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

static void move_to_cpu(const char* name, int rank) {
  int cpu = 0;
  while (!CPU_ISSET(cpu, &allowed) || rank-- > 0) cpu++;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
  printf("%s %d\n", name, cpu);
}

#define TWIN(name, rank)                            \
  __attribute__((noipa)) void* name(void* unused) { \
    move_to_cpu(#name, rank);                       \
    while (cpu_seconds() < wanted) {                \
      for (volatile int i = 0; i < 500000; i++) {   \
      }                                             \
    }                                               \
    return unused;                                  \
  }
TWIN(castor, 0)
TWIN(pollux, 1)

int main(int argc, char** argv) {
  if (argc > 1) wanted = atof(argv[1]);
  sched_getaffinity(0, sizeof allowed, &allowed);
  if (CPU_COUNT(&allowed) < 2) return 2;
  pthread_t first, second;
  pthread_create(&first, NULL, castor, NULL);
  pthread_create(&second, NULL, pollux, NULL);
  pthread_join(first, NULL);
  pthread_join(second, NULL);
}
