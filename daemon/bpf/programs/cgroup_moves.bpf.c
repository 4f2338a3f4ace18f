// Notes the time of the latest change to any task's cgroup.
#include "prelude.h"

SHARED_ARRAY(latest, __u64);

SEC("raw_tp")
int oprof_cgroups(void* context) {
  __u64* time = element(&latest, 0);
  if (time) *time = bpf_ktime_get_ns();
  return 0;
}
