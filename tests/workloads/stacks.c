// Stacks whose true shape is known. Build with -O2 -fomit-frame-pointer.
// usage: stacks chain|callback|signal|vdso|syscall|deep|huge [seconds]
//   chain     main > outer > middle > inner > spin
//   callback  main > sorter > (libc's qsort) > compare > spin
//   signal    main > raiser > (libc, signal frame) > on_signal > spin
//   vdso      main > clock_reader > (libc) > (vdso)
//   syscall   main > zero_reader > (libc) > (kernel)
//   deep      main > descend x 100 > spin, about 27 KiB of stack
//   huge      main > descend x 1000 > spin, about 270 KiB of stack
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
static volatile unsigned long sink;  // Written after each call, so that none is a tail call.

FRAME void spin(void) {
  unsigned long x = sink;
  for (int i = 0; i < 300000; i++) x = x * 6364136223846793005UL + 1;
  sink = x;
}

FRAME void inner(void) {
  spin();
  sink++;
}
FRAME void middle(void) {
  inner();
  sink++;
}
FRAME void outer(void) {
  middle();
  sink++;
}

FRAME int compare(const void* a, const void* b) {
  spin();
  return *(const int*)a - *(const int*)b;
}
FRAME void sorter(void) {
  int values[] = {5, 3, 8, 1, 9, 2, 7, 4};
  qsort(values, 8, sizeof *values, compare);
  sink += values[0];
}

FRAME void on_signal(int number) {
  spin();
  sink += number;
}
FRAME void raiser(void) {
  raise(SIGUSR1);
  sink++;
}

FRAME void clock_reader(void) {
  struct timespec t;
  for (int i = 0; i < 20000; i++) clock_gettime(CLOCK_MONOTONIC, &t);
  sink += t.tv_nsec;
}

FRAME void zero_reader(int fd) {
  static char buffer[1 << 20];
  for (int i = 0; i < 20; i++) sink += read(fd, buffer, sizeof buffer);
}

FRAME void descend(int depth) {
  volatile char padding[256];
  padding[0] = (char)depth;
  if (depth > 1)
    descend(depth - 1);
  else
    spin();
  sink += padding[0];
}

int main(int argc, char** argv) {
  const char* shape = argc > 1 ? argv[1] : "chain";
  const double seconds = argc > 2 ? atof(argv[2]) : 1;
  const int zero = open("/dev/zero", O_RDONLY);
  signal(SIGUSR1, on_signal);
  const clock_t start = clock();  // In an emulator, loading takes as long as a short run.
  while (clock() - start < seconds * CLOCKS_PER_SEC) {
    if (!strcmp(shape, "chain"))
      outer();
    else if (!strcmp(shape, "callback"))
      sorter();
    else if (!strcmp(shape, "signal"))
      raiser();
    else if (!strcmp(shape, "vdso"))
      clock_reader();
    else if (!strcmp(shape, "syscall"))
      zero_reader(zero);
    else if (!strcmp(shape, "deep"))
      descend(100);
    else if (!strcmp(shape, "huge"))
      descend(1000);
    else
      return fprintf(stderr, "unknown shape: %s\n", shape), 2;
  }
}
