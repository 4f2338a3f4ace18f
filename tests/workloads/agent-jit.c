// A JIT for x86-64 that tells libopagent of its code. One address holds first(), second() and then
// code that it does not tell of, for 0.1, 0.2 and 0.1 s. A child runs inherited() for 0.1 s.
#include <errno.h>
#include <opagent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPECT(condition) \
  if (!(condition)) fprintf(stderr, "not true: %s\n", #condition), exit(1)

// mov $1000000,%ecx; 1: OPERATION; dec %ecx; jne 1b; ret
static void generate(unsigned char* code, const char* operation) {
  const unsigned char loop[] = {0xb9, 0x40, 0x42, 0x0f, 0, 0, 0, 0, 0xff, 0xc9, 0x75, 0xf9, 0xc3};
  memcpy(code, loop, sizeof loop);
  memcpy(code + 5, operation, 3);
}

__attribute__((noinline)) static void run(unsigned char* code, double seconds) {
  const clock_t start = clock();
  while ((double)(clock() - start) < seconds * CLOCKS_PER_SEC) ((void (*)(void))code)();
}

int main(void) {
  const int any = PROT_READ | PROT_WRITE | PROT_EXEC;
  unsigned char* code = mmap(NULL, 4096, any, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const uint64_t address = (uint64_t)code;
  EXPECT(op_major_version() == 1 && op_minor_version() == 0);
  EXPECT(op_unload_native_code(NULL, address) == -1 && errno == EINVAL);
  op_agent_t agent = op_open_agent();
  if (!agent) return perror("op_open_agent"), 2;
  EXPECT(op_write_native_code(agent, NULL, address, code, 13) == -1 && errno == EINVAL);

  generate(code, "\x0f\xaf\xc0");  // imul %eax,%eax
  const struct debug_line_info first[] = {{address, 10, "first.toy"},
                                          {address + 5, 11, "first.toy"}};
  EXPECT(op_write_native_code(agent, "first", address, code, 13) == 0);
  EXPECT(op_write_debug_line_info(agent, code, 2, first) == 0);
  run(code, 0.1);
  EXPECT(op_unload_native_code(agent, address) == 0);

  // With another handle, its lines before it, and its bytes in another place.
  unsigned char copy[13];
  generate(copy, "\x0f\xbd\xc1");  // bsr %ecx,%eax
  memcpy(code, copy, sizeof copy);
  op_agent_t other = op_open_agent();
  const struct debug_line_info second[] = {{address, 20, "second.toy"},
                                           {address + 5, 21, "second.toy"}};
  EXPECT(op_write_debug_line_info(other, copy, 2, second) == 0);
  EXPECT(op_write_native_code(other, "second", address, copy, sizeof copy) == 0);
  EXPECT(op_close_agent(other) == 0);
  run(code, 0.2);
  EXPECT(op_unload_native_code(agent, address) == 0);
  run(code, 0.1);

  generate(code + 64, "\x0f\xaf\xc0");
  EXPECT(op_write_native_code(agent, "inherited", address + 64, NULL, 13) == 0);
  if (fork() == 0) run(code + 64, 0.1), _exit(0);
  wait(NULL);
  EXPECT(op_close_agent(agent) == 0);
  EXPECT(op_close_agent(agent) == -1 && errno == EINVAL);
  return 0;
}
