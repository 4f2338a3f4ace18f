// Work whose exact counts are known, and faults whose places are. Each argument names a step.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
enum { kSide = 2048 };
static volatile int matrix[kSide][kSide] __attribute__((aligned(64)));
static volatile int shared;
static char* volatile block;

KEEP void walk(int row_step, int column_step, int side) {
  const volatile int* start = matrix[0];
  for (int outer = 0; outer < side; ++outer, start += row_step) {
    const volatile int* cell = start;
    for (int inner = side; inner > 0; --inner, cell += column_step) (void)*cell;
  }
}
KEEP void by_rows(int side) { walk(kSide, 1, side); }
KEEP void by_columns(int side) { walk(1, kSide, side); }

KEEP void spin(void) {
  for (int i = 0; i < 1000; ++i) {
    shared = i;  // SPIN
  }
}
KEEP void in_main(void) { spin(); }
KEEP void in_child(void) { spin(); }
KEEP void in_orphan(void) { spin(); }
KEEP void* in_thread(void* unused) {
  spin();
  return unused;
}

KEEP void race(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, in_thread, NULL);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
}

KEEP void fork_child(void) {
  if (fork() == 0) {
    in_child();
    _exit(0);
  }
  wait(NULL);
}

KEEP void leave_orphan(void) {
  if (fork() != 0) return;
  usleep(300000);
  in_orphan();
  exit(0);
}

KEEP void leak(void) {
  for (int i = 0; i < 3; ++i) block = malloc(100);
  block = NULL;
}
KEEP void leak_text(void) {
  block = strdup("seven b");
  block = NULL;
}
KEEP void make_block(void) { block = malloc(40); }
KEEP void overrun(int times) {
  make_block();
  for (int i = 0; i < times; ++i) block[40] = 1;  // OVERRUN
  free(block);
}

KEEP void never_called(void) {
  shared = -1;  // NEVER
}

int main(int argc, char** argv) {
  for (int at = 1; at < argc; ++at) {
    const char* step = argv[at];
    const int side = strstr(step, "-small") ? 256 : kSide;
    if (!strncmp(step, "rows", 4)) by_rows(side);
    if (!strncmp(step, "columns", 7)) by_columns(side);
    if (!strcmp(step, "spin")) in_main();
    if (!strcmp(step, "race")) race();
    if (!strcmp(step, "fork")) fork_child();
    if (!strcmp(step, "orphan")) leave_orphan();
    if (!strcmp(step, "leak")) leak(), leak_text();
    if (!strcmp(step, "overrun")) overrun(5);
    if (!strcmp(step, "never")) never_called();
    if (!strcmp(step, "crash")) raise(SIGSEGV);
    if (!strcmp(step, "exec")) {
      argv[at] = argv[0];
      execv(argv[0], argv + at);
    }
  }
  return 0;
}
