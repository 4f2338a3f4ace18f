// Loads one BPF program after another, and spends SECONDS in each. Needs root.
// usage: bpf-spin SECONDS NAME...
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kLength = 2000 };

static int load(const char* name) {
  static struct bpf_insn code[kLength];
  // It starts from the packet's length, so that nothing can be worked out beforehand.
  code[0] = (struct bpf_insn){.code = BPF_LDX | BPF_MEM | BPF_W, .src_reg = 1};
  for (int i = 1; i < kLength - 1; i++) {
    code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 12345};
  }
  code[kLength - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
  static union bpf_attr attr;
  attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
  attr.insn_cnt = kLength;
  attr.insns = (uintptr_t)code;
  attr.license = (uintptr_t) "GPL";
  strncpy(attr.prog_name, name, sizeof attr.prog_name - 1);
  return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
}

int main(int argc, char** argv) {
  for (int i = 2; i < argc; i++) {
    const int program = load(argv[i]);
    const clock_t end = clock() + (clock_t)(atof(argv[1]) * CLOCKS_PER_SEC);
    do {
      char packet[64] = {0};
      union bpf_attr attr = {.test = {.prog_fd = program,
                                      .data_size_in = sizeof packet,
                                      .data_in = (uintptr_t)packet,
                                      .repeat = 2000}};
      if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof attr.test) != 0) {
        return perror("bpf"), 1;
      }
    } while (clock() < end);
    close(program);
  }
}
