// Spends its time in one function, whose name is given with -DHOT=NAME, while odd things happen
// to its file, its memory or its threads. It also builds as a library.
// usage: lives MODE SECONDS [FILE...]
//   spin         nothing odd
//   unlink       deletes its own file first
//   memfd        runs FILE from a memfd
//   remap        moves its text onto anonymous memory, as huge-page loaders do
//   remap-lib    the same for the library FILE, and spins there
//   jit-on-copy  maps that function a second time, as V8 does, and runs other code in its place
//   dlopen       spins in each library FILE in turn, and prints where its function was
//   many-files   maps 2,000 memfds in turn; then loads the library FILE, deletes it and spins
//   thread-exec  spins, then a second thread execs FILE
//   main-exits   the main thread exits; then a second loads the library FILE, deletes it and spins
//   same-pid     runs each FILE with the same pid (needs root)
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef void (*Spin)(double seconds);
static char** words;

// It has a page to itself, so that the page can be replaced while the rest runs.
__attribute__((noipa, aligned(4096), section("hot_page"))) void HOT(double seconds) {
  static volatile unsigned long sink;
  const clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);
  while (clock() < end) {
    for (int i = 0; i < 500000; i++) sink = sink * 3 + 1;
  }
}
const Spin hot_function = HOT;

static void require(int ok, const char* what) {
  if (ok) return;
  perror(what);
  exit(1);
}

static Spin load(const char* path, void** library) {
  *library = dlopen(path, RTLD_NOW);
  require(*library != NULL, path);
  return *(const Spin*)dlsym(*library, "hot_function");
}

static Spin remapped(Spin function) {
  static char copy[4096];
  void* page = (void*)(uintptr_t)function;
  memcpy(copy, page, sizeof copy);
  require(mmap(page, sizeof copy, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS,
               -1, 0) == page,
          "mmap");
  memcpy(page, copy, sizeof copy);
  __builtin___clear_cache(page, (char*)page + sizeof copy);
  require(mprotect(page, sizeof copy, PROT_READ | PROT_EXEC) == 0, "mprotect");
  return function;
}

__attribute__((noipa)) static void count_down(long steps) {
  while (steps-- > 0) __asm__ volatile("");
}

static void generate_code_on_copy(double seconds) {
  extern char __ehdr_start[];
  char* page = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(words[0], O_RDONLY),
                    (char*)(uintptr_t)HOT - __ehdr_start);
  require(page != MAP_FAILED && mmap(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                                     MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == page,
          "mmap");
  memcpy(page, (void*)(uintptr_t)count_down, 128);
  __builtin___clear_cache(page, page + 128);
  while (clock() < seconds * CLOCKS_PER_SEC) ((void (*)(long))(uintptr_t)page)(1000000);
}

static void* become(void* path) {
  execl(path, path, "spin", words[2], NULL);
  require(0, path);
  return NULL;
}

static void* outlive_main(void* main_thread) {
  pthread_join(*(pthread_t*)main_thread, NULL);
  void* library;
  const Spin spin = load(words[3], &library);
  unlink(words[3]);
  spin(atof(words[2]));
  exit(0);
}

static void run_from_memory(const char* path) {
  const int memory = memfd_create("program", 0);
  require(sendfile(memory, open(path, O_RDONLY), NULL, 1 << 30) > 0, path);
  fexecve(memory, (char*[]){"from-memory", "spin", words[2], NULL}, environ);
  require(0, "fexecve");
}

static void map_many_files(void) {
  for (int i = 0; i < 2000; i++) {
    const int memory = memfd_create("code", 0);
    void* page = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, memory, 0);
    require(page != MAP_FAILED, "mmap");
    munmap(page, 4096);
    close(memory);
  }
}

static void run_with_same_pid(char** paths) {
  for (pid_t pid = 0; *paths != NULL; paths++) {
    struct clone_args how = {.exit_signal = SIGCHLD};
    if (pid != 0) how.set_tid = (uintptr_t)&pid, how.set_tid_size = 1;
    pid = (pid_t)syscall(SYS_clone3, &how, sizeof how);
    require(pid >= 0, "clone3");
    if (pid == 0) become(*paths);
    waitpid(pid, NULL, 0);
  }
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  words = argv;
  const char* mode = argv[1];
  const double seconds = atof(argv[2]);
  static pthread_t thread, main_thread;
  void* library;
  if (!strcmp(mode, "unlink")) unlink(argv[0]);
  if (!strcmp(mode, "spin") || !strcmp(mode, "unlink")) HOT(seconds);
  if (!strcmp(mode, "memfd")) run_from_memory(argv[3]);
  if (!strcmp(mode, "remap")) remapped(HOT)(seconds);
  if (!strcmp(mode, "remap-lib")) remapped(load(argv[3], &library))(seconds);
  if (!strcmp(mode, "jit-on-copy")) generate_code_on_copy(seconds);
  if (!strcmp(mode, "same-pid")) run_with_same_pid(argv + 3);
  for (int i = 3; i < argc && !strcmp(mode, "dlopen"); i++) {
    const Spin spin = load(argv[i], &library);
    printf("%#lx\n", (unsigned long)(uintptr_t)spin);
    spin(seconds);
    dlclose(library);
  }
  if (!strcmp(mode, "many-files")) {
    map_many_files();
    const Spin spin = load(argv[3], &library);
    unlink(argv[3]);
    spin(seconds);
  }
  if (!strcmp(mode, "thread-exec")) {
    HOT(seconds);
    pthread_create(&thread, NULL, become, argv[3]);
    pause();
  }
  if (!strcmp(mode, "main-exits")) {
    main_thread = pthread_self();
    pthread_create(&thread, NULL, outlive_main, &main_thread);
    pthread_exit(NULL);
  }
}
