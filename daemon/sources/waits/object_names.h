#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "libop/base/byte_reader.h"

namespace oprof {

// The names of the objects in wait_keys, as bpf/objects.h sends them.
class ObjectNames {
 public:
  // False if it is cut short.
  bool add(Bytes record);
  // A futex is named by its address.
  std::string name_of(std::uint64_t object);

  // Keeps the memory bounded. If this says so, the programs must get a new name_seed: the names so
  // far stay until the next time, and after that only those that were asked for in between.
  bool start_afresh_if_full();

 private:
  std::unordered_map<std::uint64_t, std::string> names_;
  std::unordered_map<std::uint64_t, std::string> earlier_names_;
};

}  // namespace oprof
