// Does things in a known order, and tells their times by its own clock.
// usage: traced story | traced calls COUNT [PER_SECOND]
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int channel[2];

__attribute__((noinline)) static void slow_request(void) {
  const long long began = now(CLOCK_REALTIME);
  const struct timespec nap = {0, 200 * 1000 * 1000};
  syscall(SYS_nanosleep, &nap, NULL);
  printf("nap_begin %lld\nnap_end %lld\n", began, now(CLOCK_REALTIME));
}

static void* answer(void* unused) {
  pthread_setname_np(pthread_self(), "answerer");
  usleep(100 * 1000);
  return write(channel[1], "x", 1) == 1 ? unused : NULL;
}

static int story(void) {
  char byte;
  for (int i = 0; i < 1000; ++i) syscall(i % 3 == 0 ? SYS_getppid : SYS_getuid);
  if (open("/no/such/file", O_RDONLY) >= 0 || pipe(channel) != 0) return 1;
  slow_request();
  pthread_t thread;
  pthread_create(&thread, NULL, answer, NULL);
  if (read(channel[0], &byte, 1) != 1) return 1;
  pthread_join(thread, NULL);
  if (fork() == 0) _exit(7);
  wait(NULL);
  while (now(CLOCK_PROCESS_CPUTIME_ID) < 50 * 1000 * 1000) {
    for (volatile int i = 0; i < 1000000; ++i) continue;
  }
  return 0;
}

static int calls(long count, long per_second) {
  const long long began = now(CLOCK_MONOTONIC);
  for (long i = 1; i <= count; ++i) {
    syscall(SYS_getppid);
    if (per_second == 0 || i % 1000 != 0) continue;
    const long long ahead = began + i * 1000000000LL / per_second - now(CLOCK_MONOTONIC);
    if (ahead > 0) usleep(ahead / 1000);
  }
  printf("ns_each %lld\n", (now(CLOCK_MONOTONIC) - began) / count);
  return 0;
}

int main(int argc, char** argv) {
  if (argc > 2 && strcmp(argv[1], "calls") == 0) {
    return calls(atol(argv[2]), argc > 3 ? atol(argv[3]) : 0);
  }
  return story();
}
