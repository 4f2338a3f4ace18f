// The small programs in programs/, which every privileged recording uses and can do without.
#pragma once

#include <linux/types.h>

#include <memory>
#include <utility>

#include "daemon/bpf/bpf_object.h"

namespace oprof {

namespace bpf {
#include "daemon/bpf/programs/layouts.h"
}

OPROF_BPF_CODE(cgroup_moves)
OPROF_BPF_CODE(exit_stacks)
OPROF_BPF_CODE(exit_times)
OPROF_BPF_CODE(kernel_names)
OPROF_BPF_CODE(oom_kills)

// Null if the build, our privileges or the kernel do not allow its programs.
template <typename T, typename... Arguments>
std::unique_ptr<T> make_if_bpf_allows(Arguments... arguments) {
  if (bpf_obstacle("")) return nullptr;
  try {
    return std::make_unique<T>(arguments...);
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace oprof
