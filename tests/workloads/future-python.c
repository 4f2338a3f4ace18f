// Has the symbols of a CPython 3.99, and spins in its loop. Build it with -rdynamic.
#include <time.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CPython's.
const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = "xdebugpy";

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void) {
  while (clock() < CLOCKS_PER_SEC / 2) {
    for (volatile int step = 0; step < 100000; ++step) {
    }
  }
}
// NOLINTEND(bugprone-reserved-identifier)

int main(void) {
  _PyEval_EvalFrameDefault();
  return 0;
}
