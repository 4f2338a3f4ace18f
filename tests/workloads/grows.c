// usage: grows MIB
// Waits for a line, takes that much memory and for a moment as much again, and waits for another
// line. Then it prints the bytes that are resident, by its own smaps_rollup.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static void* take(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
              0);
}

int main(int argc, char** argv) {
  char line[256];
  if (argc != 2 || !fgets(line, sizeof line, stdin)) return 2;
  const size_t bytes = strtoul(argv[1], NULL, 10) << 20;
  take(bytes);
  munmap(take(bytes), bytes);
  if (!fgets(line, sizeof line, stdin)) return 2;
  FILE* sums = fopen("/proc/self/smaps_rollup", "r");
  for (size_t kib = 0; sums && fgets(line, sizeof line, sums);) {
    if (sscanf(line, "Rss: %zu", &kib) == 1) printf("%zu\n", kib << 10);
  }
  return 0;
}
