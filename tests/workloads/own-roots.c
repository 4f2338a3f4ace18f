// An x86-64 program with no C library, which starts a thread by itself. Both threads spin.
// Build it with -nostdlib -static.
static volatile unsigned long sink;
static volatile int finished;
static _Alignas(16) char stack[64 << 10];

__attribute__((noipa)) void spin(void) {
  for (int i = 0; i < 100000000; i++) sink = sink * 3 + 1;
}

__attribute__((noipa)) void worker(void) {
  spin();
  finished = 1;
}

void start_thread(long flags, void* stack_top, void (*function)(void));
__asm__(
    ".pushsection .text\n"
    "start_thread: mov %rdx, %r9; mov $56, %eax; syscall; test %eax, %eax; jz 1f; ret\n"
    "1: call *%r9; mov $60, %eax; syscall; ud2\n"
    ".popsection");

__attribute__((force_align_arg_pointer)) void _start(void) {
  start_thread(0x10f00, stack + sizeof stack, worker);
  spin();
  while (!finished) continue;
  __asm__ volatile("syscall" : : "a"(231), "D"(0));  // exit_group
}
