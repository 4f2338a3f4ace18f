// A branch that is nearly always taken, and a function that never runs: a compiler cannot tell.
#include <stdlib.h>

volatile unsigned sink;
// The loop divides by it, which is slow, so that samples land on the loop's own line.
volatile unsigned step = 7;

static inline unsigned mix(unsigned x) {
  x = x * 2654435761u + sink;
  return x ^ x >> 7;
}

__attribute__((noinline)) void never(unsigned x) { sink = x / (sink | 1); }

__attribute__((noinline)) static void churn(unsigned rounds, unsigned rare) {
  for (unsigned i = 0; i < rounds; i += (i | 1) / ((i | 1) + step - 7)) {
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
