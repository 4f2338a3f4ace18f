// Stacks that go on beyond the copy that the kernel takes. Each ends in spin, which also prints the
// program's own backtrace once, from the root, as far as the names are known.
// usage: far-stacks SHAPE SECONDS (link with -rdynamic)
//   deep     main > descend ... > spin, through 1 MiB
//   thread   the same in a thread
//   sparse   main > untouched > spin, past 256 KiB that were never in memory
//   handler  descend ... > interrupted > (libc) > on_signal > spin, on a stack of its own
//   fiber    the same, but the signal interrupts a fiber
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define FRAME __attribute__((noipa))
enum { kFrameBytes = 2048, kDeep = 512 };
static volatile unsigned long sink;
static double seconds;

FRAME void spin(void) {
  static void* frames[2 * kDeep];
  for (int count = backtrace(frames, 2 * kDeep); count-- > 0;) {
    Dl_info found;
    if (dladdr(frames[count], &found) && found.dli_sname) puts(found.dli_sname);
  }
  while (clock() < seconds * CLOCKS_PER_SEC) {
    for (int i = 0; i < 200000; i++) sink = sink * 3 + 1;
  }
}

FRAME void use(void* memory, size_t size) { sink += (size_t)memset(memory, 1, size); }

FRAME void descend(int depth, void (*bottom)(void)) {
  char bytes[kFrameBytes];
  use(bytes, sizeof bytes);
  depth > 1 ? descend(depth - 1, bottom) : bottom();
  sink++;
}

FRAME void* thread_main(void* unused) {
  descend(kDeep, spin);
  return unused;
}

FRAME void untouched(void) {
  char bytes[256 << 10];
  use(bytes, 1);
  spin();
  sink++;
}

FRAME void on_signal(int number) {
  spin();
  sink += number;
}

FRAME void interrupted(void) {
  static char stack[128 << 10];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
  sink++;
}

FRAME void fiber_main(void) {
  descend(3, interrupted);
  sink++;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const char* shape = argv[1];
  seconds = atof(argv[2]);
  pthread_t thread;
  if (!strcmp(shape, "deep")) descend(kDeep, spin);
  if (!strcmp(shape, "thread") && !pthread_create(&thread, NULL, thread_main, NULL)) {
    pthread_join(thread, NULL);
  }
  if (!strcmp(shape, "sparse")) untouched();
  if (!strcmp(shape, "handler")) descend(50, interrupted);
  if (!strcmp(shape, "fiber")) {
    static char stack[64 << 10];
    static ucontext_t fiber, back;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &back;
    makecontext(&fiber, fiber_main, 0);
    swapcontext(&back, &fiber);
  }
}
