// Stacks of known shape that trouble unwinders. Each ends in spin, but for tiny and plt.
// usage: awkward-stacks SHAPE SECONDS, or awkward-stacks step
//   alloca     main > with_alloca > spin
//   realigned  main > realigned > spin
//   large      main > large_frame > spin, in a frame of 40 KiB
//   noreturn   main > doomed > never_returns > spin
//   thread     (libc) > thread_main > spin
//   fiber      (libc) > fiber_main > spin
//   altstack   on_signal > spin, on a stack of its own
//   tiny       main > tiny_caller > tiny > (nothing much): mostly prologues and epilogues
//   plt        main > plt_caller > (PLT) > (libc)
//   step       stops itself, then does a little of several, for a tracer to single-step
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
static volatile unsigned long sink;
static volatile int rounds = 200000;
static double seconds;

static int more(void) { return clock() < seconds * CLOCKS_PER_SEC; }

FRAME void spin(void) {
  unsigned long x = sink;
  for (int i = rounds; i > 0; i--) x = x * 2862933555UL + 1;
  sink = x;
}

FRAME void use(void* memory, size_t size) { sink += (size_t)memset(memory, 1, size); }

FRAME void with_alloca(size_t size) {
  use(alloca(size), size);
  spin();
  sink++;
}

// With both, GCC finds the frame through a saved pointer.
FRAME void realigned(size_t size) {
  _Alignas(256) char aligned[256];
  use(aligned, sizeof aligned);
  use(alloca(size), size);
  spin();
  sink++;
}

FRAME void large_frame(void) {
  char buffer[40 << 10];
  use(buffer, sizeof buffer);
  spin();
  sink++;
}

FRAME _Noreturn void never_returns(void) {
  do spin();
  while (more());
  _exit(0);
}
// Its call is its last instruction, so the return address lies outside it.
FRAME void doomed(void) {
  sink++;
  never_returns();
}

FRAME void* thread_main(void* unused) {
  while (more()) spin();
  return unused;
}

FRAME void fiber_main(void) {
  while (more()) spin();
}

FRAME void run_fiber(void) {
  static char stack[64 << 10];
  static ucontext_t fiber, back;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &back;
  makecontext(&fiber, fiber_main, 0);
  swapcontext(&back, &fiber);
}

FRAME void on_signal(int number) {
  while (more()) spin();
  sink += number;
}

FRAME void run_on_other_stack(void) {
  static char stack[128 << 10];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
  sink++;
}

FRAME long nothing(long x) { return x; }
FRAME long tiny(long a, long b, long c) { return nothing(a) * b + nothing(c) * a; }
FRAME void tiny_caller(void) {
  for (int i = rounds; i > 0; i--) sink += tiny(i, sink, 3);
}

FRAME void plt_caller(void) {
  static const char* volatile empty = "";
  for (int i = rounds; i > 0; i--) sink += strlen(empty);
}

FRAME int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

FRAME void step(void) {
  rounds = 2;
  raise(SIGSTOP);
  with_alloca(100);
  realigned(100);
  tiny_caller();
  plt_caller();
  int values[] = {3, 1, 2};
  qsort(values, 3, sizeof *values, compare);
  doomed();
}

int main(int argc, char** argv) {
  if (argc == 2 && !strcmp(argv[1], "step")) step();
  if (argc != 3) return 2;
  const char* shape = argv[1];
  seconds = atof(argv[2]);
  pthread_t thread;
  if (!strcmp(shape, "thread") && !pthread_create(&thread, NULL, thread_main, NULL)) {
    pthread_join(thread, NULL);
  }
  while (more()) {
    if (!strcmp(shape, "alloca")) with_alloca(1000 + sink % 3000);
    if (!strcmp(shape, "realigned")) realigned(1000 + sink % 3000);
    if (!strcmp(shape, "large")) large_frame();
    if (!strcmp(shape, "noreturn")) doomed();
    if (!strcmp(shape, "fiber")) run_fiber();
    if (!strcmp(shape, "altstack")) run_on_other_stack();
    if (!strcmp(shape, "tiny")) tiny_caller();
    if (!strcmp(shape, "plt")) plt_caller();
  }
}
