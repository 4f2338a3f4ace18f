// Loads for scripts/soak.
// usage: strain ticks COUNT [MICROSECONDS]   calls tick() that often, printing each number after it
//        strain threads COUNT                has that many threads alive at once
//        strain forks COUNT                  forks children that exit at once
//        strain spin MILLISECONDS            uses that much CPU time
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;
static pthread_barrier_t all_alive;

__attribute__((noipa)) void tick(void) { sink++; }

__attribute__((noipa)) void spin(long microseconds) {
  struct timespec used;
  do {
    for (int i = 0; i < 20000; i++) sink++;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  } while (used.tv_sec * 1000000 + used.tv_nsec / 1000 < microseconds);
}

static void* live_briefly(void* unused) {
  spin(300);
  pthread_barrier_wait(&all_alive);
  return unused;
}

static int run_threads(long count) {
  pthread_t* threads = calloc(count, sizeof *threads);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 * 1024);
  pthread_barrier_init(&all_alive, NULL, count);
  for (long i = 0; i < count; i++) {
    if (pthread_create(&threads[i], &small, live_briefly, NULL) != 0) return 1;
  }
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
  free(threads);
  return 0;
}

static int run_forks(long count) {
  for (long i = 0; i < count; i++) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    if (child < 0 || waitpid(child, NULL, 0) != child) return 1;
  }
  return 0;
}

static int run_ticks(long count, long pause) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (long i = 1; i <= count; i++) {
    tick();
    printf("%ld\n", i);
    if (pause > 0) usleep(pause);
  }
  return 0;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const long count = atol(argv[2]);
  if (strcmp(argv[1], "ticks") == 0) return run_ticks(count, argc > 3 ? atol(argv[3]) : 0);
  if (strcmp(argv[1], "threads") == 0) return run_threads(count);
  if (strcmp(argv[1], "forks") == 0) return run_forks(count);
  if (strcmp(argv[1], "spin") != 0) return 2;
  spin(count * 1000);
  return 0;
}
