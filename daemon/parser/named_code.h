#pragma once

#include <cstdint>
#include <string>

namespace oprof {

struct NamedCode {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string name;
  // The addresses from the one asked for up to this have the same answer. 0 if that is not known.
  std::uint64_t same_until = 0;
};

}  // namespace oprof
