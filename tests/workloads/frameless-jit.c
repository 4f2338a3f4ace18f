// An x86-64 JIT that keeps no frame pointer: main > enter > (generated code) > spin. Built with
// frame pointers, following that register from the generated code would skip `enter`.
// usage: frameless-jit short|long|odd|endless|resumed [dump]
//   short    the code returns just after its call
//   long     much follows its call
//   odd      also, its entry does not tell the size of its frame; it then loops itself
//   endless  the code never returns
//   resumed  the dump has the long one from its call on, like code that takes over a running frame
//   dump     writes ./jit-PID.dump: the code, that from its call on it is line 7 of ./script, and
//            the odd rules
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static int is_endless;

__attribute__((noipa)) void spin(void) {
  while (clock() < CLOCKS_PER_SEC / 4) {
    for (int i = 0; i < 200000; i++) sink = sink * 3 + 1;
  }
  if (is_endless) _exit(sleep(1));
}

__attribute__((noipa)) void enter(void* code) {
  ((void (*)(void (*)(void)))(uintptr_t)code)(spin);
  sink++;
}

// Each starts with 8 bytes that make the frame, and then "call *%rdi".
static const char kPlain[] = "\x48\x83\xec\x08\x90\x90\x90\x90\xff\xd7";
static const char kOdd[] =
    "\xb8\x08\x00\x00\x00\x48\x29\xc4\xff\xd7";  // mov $8, %eax; sub %rax, %rsp
static const char kLoop[] = "\xb9\x00\x00\x00\x08\xff\xc9\x75\xfc";
static const char kEnd[] = "\x48\x83\xc4\x08\xc3";
static const char kSpin[] = "\xeb\xfe";
static const char kEhFrame[] =
    "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
    "\x10\0\0\0\x1c\0\0\0\0\xff\xff\xff\xd0\0\0\0\0\x48\x0e\x10";  // From byte 8, the CFA is 16 up.

static void add_record(FILE* dump, uint32_t kind, size_t size) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  fwrite((uint32_t[]){kind, 16 + size}, 4, 2, dump);
  fwrite((uint64_t[]){now.tv_sec * 1000000000ULL + now.tv_nsec}, 8, 1, dump);
}

static void write_dump(const char* code, size_t size, int with_rules) {
  char path[4096];
  snprintf(path, sizeof path, "jit-%d.dump", getpid());
  FILE* dump = fopen(path, "w+");
  fwrite((uint32_t[]){0x4a695444, 1, 40, 62, 0, getpid(), 0, 0, 0, 0}, 4, 10, dump);
  mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
  const uint64_t address = (uintptr_t)code;
  const size_t path_size = strlen(strcat(getcwd(path, sizeof path - 8), "/script")) + 1;
  add_record(dump, 2, 16 + 16 + path_size + 16 + 2);
  fwrite((uint64_t[]){address, 2, address, 3}, 8, 4, dump);
  fwrite(path, path_size, 1, dump);
  fwrite((uint64_t[]){address + 8, 7}, 8, 2, dump);
  fwrite("\xff", 2, 1, dump);
  if (with_rules) {
    add_record(dump, 4, 24 + sizeof kEhFrame - 1);
    fwrite((uint64_t[]){sizeof kEhFrame - 1, 0, 0}, 8, 3, dump);
    fwrite(kEhFrame, sizeof kEhFrame - 1, 1, dump);
  }
  add_record(dump, 0, 40 + sizeof "generated" + size);
  fwrite((uint64_t[]){0, address, address, size, 0}, 8, 5, dump);
  fwrite("generated", sizeof "generated", 1, dump);
  fwrite(code, size, 1, dump);
  fflush(dump);
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const int is_odd = !strcmp(argv[1], "odd");
  const size_t filler = strcmp(argv[1], "short") ? 200 : 0;
  char* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* end = mempcpy(code, is_odd ? kOdd : kPlain, sizeof kPlain - 1);
  if (is_odd) end = mempcpy(end, kLoop, sizeof kLoop - 1);
  is_endless = !strcmp(argv[1], "endless");
  if (is_endless) end = mempcpy(end, kSpin, sizeof kSpin - 1);
  end = mempcpy((char*)memset(end, 0x90, filler) + filler, kEnd, sizeof kEnd - 1);
  const char* listed = strcmp(argv[1], "resumed") ? code : code + 8;
  if (argc > 2) write_dump(listed, end - listed, is_odd);
  enter(code);
  if (argc == 2) sleep(1);  // Without a dump, its code can be read only while it lives.
}
