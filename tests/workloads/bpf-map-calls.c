// Spends SECONDS in calls on a BPF map, and prints its CPU time. Needs root.
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char** argv) {
  static char value[1 << 20];
  const uint32_t key = 0;
  static union bpf_attr attr;
  attr.map_type = BPF_MAP_TYPE_ARRAY;
  attr.key_size = sizeof key;
  attr.value_size = sizeof value;
  attr.max_entries = 1;
  const int map = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &attr, sizeof attr);
  static union bpf_attr update;
  update.map_fd = map;
  update.key = (uintptr_t)&key;
  update.value = (uintptr_t)value;
  while (argc > 1 && clock() < (clock_t)(strtod(argv[1], NULL) * CLOCKS_PER_SEC)) {
    if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof update) != 0) return perror("bpf"), 1;
  }
  printf("cpu_seconds %f\n", (double)clock() / CLOCKS_PER_SEC);
}
