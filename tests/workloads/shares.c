// Three functions with unequal work. Prints the CPU share that each really took,
// by the thread's own clock, so a profile can be compared with the truth.
// usage: shares [seconds]
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

#define WORKER(name, multiplier)                              \
  __attribute__((noipa)) void name(long rounds) {             \
    unsigned long x = sink;                                   \
    for (long i = 0; i < rounds; i++) x = x * multiplier + 1; \
    sink = x;                                                 \
  }
WORKER(heavy, 6364136223846793005UL)
WORKER(medium, 2862933555777941757UL)
WORKER(light, 3202034522624059733UL)

static double cpu_seconds(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

int main(int argc, char** argv) {
  const double wanted = argc > 1 ? atof(argv[1]) : 3;
  const char* names[] = {"heavy", "medium", "light"};
  void (*workers[])(long) = {heavy, medium, light};
  const long weights[] = {6, 3, 1};
  double spent[3] = {0}, total = 0;
  while (total < wanted) {
    for (int i = 0; i < 3; i++) {
      // A random length keeps the loop from falling into step with the sampler.
      const long rounds = weights[i] * (500000 + rand() % 1000000);
      const double start = cpu_seconds();
      workers[i](rounds);
      const double took = cpu_seconds() - start;
      spent[i] += took;
      total += took;
    }
  }
  for (int i = 0; i < 3; i++) printf("%s %.2f\n", names[i], 100 * spent[i] / total);
  printf("cpu_seconds %.3f\n", total);
}
