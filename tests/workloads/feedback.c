// A branch that is nearly always taken, and a function that never runs: a compiler cannot tell.
#include <stdlib.h>

volatile unsigned sink;

static inline unsigned mix(unsigned x) {
  x = x * 2654435761u + sink;
  return x ^ x >> 7;
}

__attribute__((noinline)) void never(unsigned x) { sink = x / (sink | 1); }

__attribute__((noinline)) static void churn(unsigned rounds, unsigned rare) {
  for (unsigned i = 0; i < rounds; ++i) {
    if (i == rare) {
      never(i);
    } else {
      sink = mix(i);
    }
  }
}

int main(int argc, char** argv) {
  churn(atoi(argv[1]), -argc);
  return 0;
}
