// Forks children that fill memory and end, so that the kernel spends long on freeing it.
// usage: exits SHAPE CHILDREN
//   plain   main > leave > _exit
//   brief   as plain, but without filling memory
//   killed  main > die > kill, of itself
//   thread  (libc) > last_thread > leave > _exit, after the main thread has ended
//   deep    main > descend (100 times, in 25 KiB) > leave > _exit
//   exec    as thread, but the memory is freed by an exec, under the main thread's id
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
static volatile int sink;
static const char* shape;

static int is(const char* name) { return !strcmp(shape, name); }

// In small pages, which are freed one by one.
static void fill_memory(void) {
  const size_t size = 64 << 20;
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) abort();
  madvise(memory, size, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < size; at += 4096) memory[at] = 1;
}

// A join returns sooner, while that thread may yet be the one to free the memory.
static int main_thread_is_gone(void) {
  char state = 0;
  FILE* file = fopen("/proc/self/stat", "r");
  if (!file || fscanf(file, "%*d %*s %c", &state) != 1) abort();
  fclose(file);
  return state == 'Z';
}

FRAME void leave(void) { _exit(0); }

FRAME void die(void) { sink += kill(getpid(), SIGKILL); }

FRAME void descend(int levels) {
  volatile char frame[256] = {1};
  levels > 1 ? descend(levels - 1) : leave();
  sink += frame[0];
}

FRAME void* last_thread(void* unused) {
  while (!main_thread_is_gone()) usleep(1000);
  if (is("exec")) execlp("true", "true", NULL);
  leave();
  sink++;
  return unused;
}

FRAME void hand_over(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, last_thread, NULL)) abort();
  pthread_exit(NULL);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  shape = argv[1];
  for (int children = atoi(argv[2]); children > 0; children--) {
    if (fork() == 0) {
      if (is("brief")) leave();
      fill_memory();
      if (is("plain")) leave();
      if (is("killed")) die();
      if (is("deep")) descend(100);
      hand_over();
    }
    wait(NULL);
  }
}
