#include "libop/model/cgroup_labels.h"

#include <algorithm>
#include <string>

#include "libop/base/text.h"

namespace oprof {
namespace {

bool consists_of(std::string_view text, std::string_view letters) {
  return text.find_first_not_of(letters) == std::string_view::npos;
}

// "ID", or "RUNTIME-ID.scope". A container's monitor has a scope with the same id.
std::string_view container_in(std::string_view name) {
  if (name.find("-conmon-") != std::string_view::npos) return {};
  if (name.ends_with(".scope")) name = name.substr(0, name.rfind('.'));
  name = name.substr(name.find_last_of("-:") + 1);
  return name.size() == 64 && consists_of(name, "0123456789abcdef") ? name : std::string_view();
}

// "podUID", or "kubepods-CLASS-podUID.slice" with "_" for "-". A static pod's id has no dashes.
std::string pod_in(std::string_view name) {
  const std::size_t at = name.rfind("pod");
  if (at == std::string_view::npos || (at != 0 && name[at - 1] != '-')) return {};
  name.remove_prefix(at + 3);
  std::string id(name.substr(0, name.find('.')));
  std::ranges::replace(id, '_', '-');
  return (id.size() == 36 || id.size() == 32) && consists_of(id, "0123456789abcdef-") ? id : "";
}

}  // namespace

Labels cgroup_labels(std::string_view path) {
  std::string_view container;
  std::string pod;
  for (const std::string_view name : split(path, '/')) {
    if (const std::string_view id = container_in(name); !id.empty()) container = id;
    if (std::string id = pod_in(name); !id.empty()) pod = std::move(id);
  }
  Labels labels;
  if (!container.empty()) labels.emplace_back(kContainerKey, container);
  if (!pod.empty()) labels.emplace_back(kPodKey, pod);
  return labels;
}

}  // namespace oprof
