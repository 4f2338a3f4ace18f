// usage: objects         threads wait for one thing each, until release_all(); prints what for
//        objects crowd   three threads that want one CPU, of which one is nice
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { kWaiters = 8 };

static pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  long before[2];
  pthread_mutex_t lock;
} table = {{1}, PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t* heap_lock;
static int fifo, plain_pipe[2], clients[3], servers[3];
static volatile int thread_ids[kWaiters];

static long must(long result) {
  if (result < 0) {
    perror("objects");
    exit(1);
  }
  return result;
}

static void* wait_for_one(void* argument) {
  const long which = (long)argument;
  char byte;
  struct pollfd polled = {clients[1], POLLIN};
  struct epoll_event event = {EPOLLIN};
  const int poller = must(epoll_create1(0));
  must(epoll_ctl(poller, EPOLL_CTL_ADD, clients[2], &event));
  thread_ids[which] = gettid();
  if (which == 0) pthread_mutex_lock(&big_lock);
  if (which == 1) pthread_mutex_lock(&table.lock);
  if (which == 2) pthread_mutex_lock(heap_lock);
  if (which == 3) must(read(fifo, &byte, 1));
  if (which == 4) must(read(plain_pipe[0], &byte, 1));
  if (which == 5) must(recv(clients[0], &byte, 1, 0));
  if (which == 6) must(poll(&polled, 1, -1));
  if (which == 7) must(epoll_wait(poller, &event, 1, -1));
  return NULL;
}

static void connect_pair(int which, const char* name) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = must(socket(AF_INET, SOCK_STREAM, 0));
  must(bind(listener, (struct sockaddr*)&address, size));
  must(getsockname(listener, (struct sockaddr*)&address, &size));
  must(listen(listener, 1));
  clients[which] = must(socket(AF_INET, SOCK_STREAM, 0));
  must(connect(clients[which], (struct sockaddr*)&address, size));
  servers[which] = must(accept(listener, NULL, NULL));
  printf("%s tcp:127.0.0.1:%d\n", name, ntohs(address.sin_port));
}

static int is_asleep(int thread) {
  char text[256] = "";
  snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
  const int file = open(text, O_RDONLY);
  const int asleep = read(file, text, sizeof text - 1) > 0 && strstr(text, ") S ") != NULL;
  close(file);
  return asleep;
}

__attribute__((noipa)) static void release_all(void) {
  pthread_mutex_unlock(&big_lock);
  pthread_mutex_unlock(&table.lock);
  pthread_mutex_unlock(heap_lock);
  must(write(fifo, "", 1));
  must(write(plain_pipe[1], "", 1));
  for (int which = 0; which < 3; ++which) must(write(servers[which], "", 1));
}

static void wait_for_objects(void) {
  heap_lock = calloc(1, sizeof *heap_lock);
  pthread_mutex_lock(&big_lock);
  pthread_mutex_lock(&table.lock);
  pthread_mutex_lock(heap_lock);
  must(mkfifo("queue", 0600));
  fifo = must(open("queue", O_RDWR));
  must(pipe(plain_pipe));
  struct stat status;
  must(fstat(plain_pipe[0], &status));
  printf("static big_lock\nmember table+0x%zx\nheap %p\nfifo %s\npipe pipe:[%lu]\n",
         sizeof table.before, (void*)heap_lock, realpath("queue", NULL),
         (unsigned long)status.st_ino);
  connect_pair(0, "recv");
  connect_pair(1, "poll");
  connect_pair(2, "epoll");

  pthread_t threads[kWaiters];
  for (long which = 0; which < kWaiters; ++which) {
    pthread_create(&threads[which], NULL, wait_for_one, (void*)which);
    while (!is_asleep(thread_ids[which])) usleep(1000);
  }
  usleep(200000);
  release_all();
  for (int which = 0; which < kWaiters; ++which) pthread_join(threads[which], NULL);
}

static volatile int crowd_ends;

static double own_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static void* hog(void* name) {
  pthread_setname_np(pthread_self(), name);
  if (strcmp(name, "modest") == 0)
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + 5);
  while (!crowd_ends) {
    if (strcmp(name, "victim") == 0 && own_seconds() > 0.5) crowd_ends = 1;
  }
  printf("%s %f\n", (char*)name, own_seconds());
  return NULL;
}

static void crowd_one_cpu(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  must(sched_setaffinity(0, sizeof one, &one));
  char* names[] = {"victim", "greedy", "modest"};
  pthread_t threads[3];
  for (int which = 0; which < 3; ++which) pthread_create(&threads[which], NULL, hog, names[which]);
  for (int which = 0; which < 3; ++which) pthread_join(threads[which], NULL);
}

int main(int argc, char** argv) {
  argc > 1 ? crowd_one_cpu() : wait_for_objects();
  return 0;
}
