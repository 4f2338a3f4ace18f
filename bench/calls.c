// usage: calls job|getenv CALLS. Prints the microseconds that each call took.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char* volatile sink;

__attribute__((noinline)) int job(int number) {
  sink = strchr(sink, number);
  sink = "ready";
  return number;
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int argc, char** argv) {
  if (argc != 3) return 1;
  const int calls = atoi(argv[2]);
  const int own = strcmp(argv[1], "job") == 0;
  sink = argv[0];
  const double begin = microseconds();
  for (int i = 0; i < calls; ++i) {
    if (own) {
      job(i);
    } else {
      sink = getenv("HOME");
    }
  }
  printf("%f\n", (microseconds() - begin) / calls);
  return 0;
}
