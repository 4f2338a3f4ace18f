// The labels that a cgroup's path gives its tasks.
#pragma once

#include <string_view>

#include "libop/model/label.h"

namespace oprof {

inline constexpr std::string_view kContainerKey = "container";
inline constexpr std::string_view kPodKey = "pod";

// The ids of the innermost container and pod, as Docker, containerd, CRI-O, Podman and the kubelet
// write them under either cgroup driver.
Labels cgroup_labels(std::string_view path);

}  // namespace oprof
