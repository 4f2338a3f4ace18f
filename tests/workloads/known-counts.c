// known-counts N [tree|gated|writes]
//
// Causes 4N each of page faults, getpriority calls, calls of probed() and writes to the address
// 0x200000000: 3N below often() and N below seldom().
//   tree   also does it all in a thread and in a child process.
//   gated  does it once to warm up, stops itself, and does it again when continued.
//   writes only writes, N times and as fast as it can.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define WATCHED ((volatile long*)0x200000000)

static long unit;
static long page_size;

KEPT void touch_page(volatile char* page) { *page = 1; }
KEPT void probed(void) { __asm__ volatile("nop"); }
KEPT void write_watched(long value) { *WATCHED = value; }

KEPT int cause(long times) {
  const size_t size = (times + 1) * page_size;
  char* pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) abort();
  madvise(pages, size, MADV_NOHUGEPAGE);
  for (long i = 0; i < times; ++i) {
    touch_page(pages + i * page_size);
    getpriority(PRIO_PROCESS, 0);
    probed();
    write_watched(i);
  }
  return munmap(pages, size) + 1;
}

KEPT int often(void) { return cause(3 * unit) + 1; }
KEPT int seldom(void) { return cause(unit) + 1; }

KEPT void* work(void* unused) { return often() + seldom() > 0 ? unused : NULL; }

int main(int argc, char** argv) {
  const char* mode = argc > 2 ? argv[2] : "";
  unit = argc > 1 ? atol(argv[1]) : 100;
  page_size = sysconf(_SC_PAGESIZE);
  if (mmap((void*)WATCHED, page_size, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0) == MAP_FAILED) {
    return 1;
  }
  if (strcmp(mode, "writes") == 0) {
    for (long i = 0; i < unit; ++i) write_watched(i);
    return 0;
  }
  work(NULL);
  if (strcmp(mode, "gated") == 0) {
    kill(getpid(), SIGSTOP);
    work(NULL);
    kill(getpid(), SIGSTOP);
  } else if (strcmp(mode, "tree") == 0) {
    pthread_t thread;
    int status = 1;
    if (pthread_create(&thread, NULL, work, NULL) != 0) return 1;
    pthread_join(thread, NULL);
    if (fork() == 0) _exit(work(NULL) != NULL);
    return wait(&status) < 0 || status != 0;
  }
  return 0;
}
