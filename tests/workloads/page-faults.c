// usage: page-faults BURSTS PAGES
// In each burst, touch_even() and touch_odd() fault in half of the pages each, by turns.
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) void touch_even(volatile char* page) { *page = 2; }
__attribute__((noinline)) void touch_odd(volatile char* page) { *page = 1; }

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t bytes = strtoul(argv[2], NULL, 10) * page;
  for (long burst = strtol(argv[1], NULL, 10); burst > 0; --burst) {
    char* memory = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 1;
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += 2 * page) {
      touch_even(memory + at);
      touch_odd(memory + at + page);
    }
    munmap(memory, bytes);
  }
  return 0;
}
