// ratio MILLIONS: the same loop, three times as long in three_parts() as in one_part(). It counts
// work and not time, for an emulated CPU whose clock means little. Both run below qsort, so that
// a whole stack has to cross the C library.
#include <stdlib.h>

static long turns;

static inline __attribute__((always_inline)) unsigned long churn(long count) {
  unsigned long value = 1;
  for (long i = 0; i < count; ++i) value = value * 6364136223846793005UL + (value >> 7);  // HOT
  return value;
}

__attribute__((noipa)) unsigned long three_parts(void) { return churn(3 * turns); }
__attribute__((noipa)) unsigned long one_part(void) { return churn(turns); }

static int compare(const void* a, const void* b) { return three_parts() + one_part() + (a < b); }

int main(int argc, char** argv) {
  int pair[2] = {0};
  turns = (argc > 1 ? atol(argv[1]) : 10) * 1000000;
  qsort(pair, 2, sizeof pair[0], compare);
  return pair[0];
}
