// A JIT in miniature: main > call_generated > (generated code, which keeps a frame pointer).
// Each STEP is done in turn.
// usage: jit STEP...
//   run=SECONDS   runs the code
//   calls=SECONDS calls it so briefly that it is mostly making or leaving its frame
//   map=NAME      names it in /tmp/perf-PID.map
//   jvm=NAME      writes the map anew, with this one name, as a JVM does
//   memfd=        moves the code to a memfd, which is written after it has been mapped
//   file=PATH     moves the code to a file that is not ELF, as .NET's libraries are
//   mixed=        moves on to outer > middle > leaf, all named. Only outer keeps a frame pointer
//   unset=        the same, but leaf keeps one too, and middle saves one that it does not set
//   append=       puts other code right behind it
//   replace=      puts other code in its place
//   half=NAME     the same, but leaves the line unfinished
//   dump=NAME     names it in ./jit-PID.dump
//   shell=TEXT    runs a command, with the map's path in $MAP and the code's address in $CODE
//   wait=FILE     waits until the file exists
// It prints the map's path, and leaves the file for its caller to remove.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// void count_down(long n)
#if defined(__x86_64__)
static const uint8_t kCode[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
static const uint8_t kOther[] = {0x55, 0x48, 0x8b, 0xec, 0x48, 0xff, 0xcf, 0x7f, 0xfb, 0x5d, 0xc3};
// These call the code 64 bytes after their start. The loop is followed by padding and a return.
static const uint8_t kOuter[] = {0x55, 0x48, 0x89, 0xe5, 0xe8, 55, 0, 0, 0, 0x5d, 0xc3};
static const uint8_t kMiddle[] = {0x50, 0xe8, 58, 0, 0, 0, 0x58, 0xc3};
static const uint8_t kUnset[] = {0x55, 0xe8, 58, 0, 0, 0, 0x5d, 0xc3};
static const uint8_t kLoop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb};
static const uint8_t kNop = 0x90, kReturn = 0xc3;
#elif defined(__aarch64__)
static const uint32_t kCode[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
static const uint32_t kOther[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                  0x54ffffec, 0xa8c17bfd, 0xd65f03c0};
static const uint32_t kOuter[] = {0xa9bf7bfd, 0x910003fd, 0x9400000e, 0xa8c17bfd, 0xd65f03c0};
static const uint32_t kMiddle[] = {0xf81f0ffe, 0x9400000f, 0xf84107fe, 0xd65f03c0};
static const uint32_t kUnset[] = {0xa9bf7bfd, 0x9400000f, 0xa8c17bfd, 0xd65f03c0};
static const uint32_t kLoop[] = {0xf1000400, 0x54ffffe1};
static const uint32_t kNop = 0xd503201f, kReturn = 0xd65f03c0;
#endif
static void* code;
static char map_path[64];

__attribute__((noipa)) void call_generated(double seconds, long calls) {
  const clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);
  while (clock() < end) {
    for (long i = 0; i < calls; i++) ((void (*)(long))(uintptr_t)code)(2000000 / calls);
  }
}

static void add_to_map(const char* name, const char* ending) {
  const int map = open(map_path, O_WRONLY | O_CREAT | O_APPEND, 0644);
  dprintf(map, "%lx %zx %s%s", (unsigned long)code, sizeof kCode, name, ending);
  close(map);
}

static void write_as_jvm(const char* name) {
  const int map = open(map_path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  dprintf(map, "0x%016lx 0x%016zx %s\n", (unsigned long)code, sizeof kCode, name);
  close(map);
}

static void place(const void* instructions) {
  memcpy(code, instructions, sizeof kCode);
  __builtin___clear_cache(code, (char*)code + sizeof kCode);
}

static void move_to_mixed(int is_unset) {
  char* outer = code = (char*)code + 256;
  memcpy(outer, kOuter, sizeof kOuter);
  memcpy(outer + 64, is_unset ? kUnset : kMiddle, sizeof kMiddle);
  char* end = mempcpy(outer + 128, kLoop, sizeof kLoop);
  for (int i = 0; i < 100; i++) end = mempcpy(end, &kNop, sizeof kNop);
  if (is_unset) memcpy(outer + 128, kCode, sizeof kCode);
  __builtin___clear_cache(outer, mempcpy(end, &kReturn, sizeof kReturn));
  const unsigned long at = (uintptr_t)outer;
  const int map = open(map_path, O_WRONLY | O_CREAT | O_APPEND, 0644);
  dprintf(map, "%lx 40 outer\n%lx 40 middle\n%lx 200 leaf\n", at, at + 64, at + 128);
  close(map);
}

static void move_to_memfd(void) {
  const int file = memfd_create("code", 0);
  if (ftruncate(file, 128 << 20) != 0) abort();
  code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
  usleep(30000);  // Beyond the lag of the file's clock.
  if (pwrite(file, kCode, sizeof kCode, 0) != sizeof kCode) abort();
  __builtin___clear_cache(code, (char*)code + sizeof kCode);
  close(file);
}

static void move_to_file(const char* path) {
  const int file = open(path, O_RDWR | O_CREAT | O_EXCL, 0644);
  if (write(file, "MZ", 2) != 2 || pwrite(file, kCode, sizeof kCode, 65536) != sizeof kCode)
    abort();
  usleep(30000);  // Beyond the lag of the file's clock.
  code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 65536);
  close(file);
}

static void add_to_dump(const char* name) {
  static FILE* dump;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const uint64_t time = now.tv_sec * 1000000000ULL + now.tv_nsec;
  if (dump == NULL) {
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    dump = fopen(path, "w+");
    fwrite((uint32_t[]){0x4a695444, 1, 40, 0, 0, getpid()}, 4, 6, dump);
    fwrite((uint64_t[]){time, 0}, 8, 2, dump);
    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
  }
  fwrite((uint32_t[]){0, 56 + strlen(name) + 1 + sizeof kCode}, 4, 2, dump);
  fwrite((uint64_t[]){time, 0, (uintptr_t)code, (uintptr_t)code, sizeof kCode, 0}, 8, 6, dump);
  fwrite(name, strlen(name) + 1, 1, dump);
  fwrite(kCode, sizeof kCode, 1, dump);
  fflush(dump);
}

int main(int argc, char** argv) {
  code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  place(kCode);
  char address[32];
  snprintf(address, sizeof address, "%lx", (unsigned long)code);
  snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
  setenv("CODE", address, 1);
  setenv("MAP", map_path, 1);
  dprintf(STDOUT_FILENO, "%s\n", map_path);

  for (int i = 1; i < argc; i++) {
    char* value = argv[i];
    const char* step = strsep(&value, "=");
    if (value == NULL) return 2;
    if (!strcmp(step, "run")) call_generated(atof(value), 1);
    if (!strcmp(step, "calls")) call_generated(atof(value), 2000000);
    if (!strcmp(step, "map")) add_to_map(value, "\n");
    if (!strcmp(step, "jvm")) write_as_jvm(value);
    if (!strcmp(step, "memfd")) move_to_memfd();
    if (!strcmp(step, "mixed")) move_to_mixed(0);
    if (!strcmp(step, "unset")) move_to_mixed(1);
    if (!strcmp(step, "file")) move_to_file(value);
    if (!strcmp(step, "append")) memcpy((char*)code + sizeof kCode, kOther, sizeof kOther);
    if (!strcmp(step, "replace")) place(kOther);
    if (!strcmp(step, "half")) add_to_map(value, "");
    if (!strcmp(step, "dump")) add_to_dump(value);
    if (!strcmp(step, "shell") && system(value) != 0) return 1;
    while (!strcmp(step, "wait") && access(value, F_OK) != 0) usleep(10000);
  }
}
