// Threads and processes with awkward lives.
// usage: task-lives orphan-thread | exec-from-thread | threads COUNT | forks COUNT | calls COUNT
//                   | spin
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t everyone;

static double cpu_seconds(void) {
  struct timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

__attribute__((noipa)) void* spin(void* unused) {
  const double until = cpu_seconds() + 0.2;
  while (cpu_seconds() < until) {
    for (volatile int i = 0; i < 500000; i++) {
    }
  }
  return unused;
}

static void* exec_self(void* path) {
  execl(path, path, "spin", NULL);
  abort();
}

static void* meet(void* unused) {
  pthread_barrier_wait(&everyone);
  return unused;
}

static int hold_threads(int count) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 * 1024);
  pthread_barrier_init(&everyone, NULL, count + 1);
  pthread_t* threads = calloc(count, sizeof *threads);
  for (int i = 0; i < count; i++) {
    if (pthread_create(&threads[i], &small, meet, NULL) != 0) return 1;
  }
  meet(NULL);
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  return 0;
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  const int count = argc > 2 ? atoi(argv[2]) : 0;
  pthread_t thread;
  if (strcmp(mode, "orphan-thread") == 0) {
    pthread_create(&thread, NULL, spin, NULL);
    pthread_exit(NULL);
  } else if (strcmp(mode, "exec-from-thread") == 0) {
    pthread_create(&thread, NULL, exec_self, argv[0]);
    pause();
  } else if (strcmp(mode, "threads") == 0) {
    return hold_threads(count);
  } else if (strcmp(mode, "forks") == 0) {
    for (int i = 0; i < count; i++) {
      if (fork() == 0) _exit(0);
      wait(NULL);
    }
  } else if (strcmp(mode, "calls") == 0) {
    for (int i = 0; i < count; i++) syscall(SYS_getppid);
  } else {
    spin(NULL);
  }
}
