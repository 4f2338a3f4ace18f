// Has the symbols of interpreters that are yet to come, and spins in the function that tells one
// of them. Build it with -rdynamic, and -DLOOP= that function.
#include <time.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CPython's.
const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = "xdebugpy";
// NOLINTEND(bugprone-reserved-identifier)
const char php_build[] = "API20991231,NTS";
const int ruby_api_version[] = {9, 9, 0};
const char PL_revision = 5, PL_version = 98;

#ifndef LOOP
#define LOOP loop
#endif

__attribute__((noinline)) void LOOP(void) {
  while (clock() < CLOCKS_PER_SEC / 5) {
    for (volatile int step = 0; step < 100000; ++step) {
    }
  }
}

int main(void) {
  LOOP();
  return 0;
}
