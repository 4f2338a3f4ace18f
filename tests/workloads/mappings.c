// Makes COUNT executable mappings, and works a little after each.
// usage: mappings anon|FILE COUNT [FORKS]
// It then forks FORKS children that each map one more, and prints the CPU seconds of them all.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) void work(long steps) {
  for (volatile long i = 0; i < steps; i++) continue;
}

// Neighbours differ in protection, so that the kernel does not merge them.
static void map_one(int fd, long index) {
  const int protection = PROT_READ | PROT_EXEC | (index % 2 ? PROT_WRITE : 0);
  if (mmap(NULL, 4096, protection, MAP_PRIVATE | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0) ==
      MAP_FAILED) {
    perror("mmap");
    exit(1);
  }
}

static double cpu_seconds(int who) {
  struct rusage usage;
  getrusage(who, &usage);
  return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const int fd = open(argv[1], O_RDONLY);
  for (long i = 0, count = atol(argv[2]); i < count; i++) {
    map_one(fd, i);
    work(10000);
  }
  for (long i = 0; argc > 3 && i < atol(argv[3]); i++) {
    if (fork() == 0) {
      map_one(fd, i);
      work(1000000);
      _exit(0);
    }
    wait(NULL);
  }
  printf("%.3f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN));
}
