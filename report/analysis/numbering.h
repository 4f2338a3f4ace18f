#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace oprof {

// Numbers values from 0, in the order in which they are first seen.
template <typename Value>
class Numbering {
 public:
  std::uint32_t operator()(const Value& value) {
    const auto [at, fresh] = numbers_.try_emplace(value, values_.size());
    if (fresh) values_.push_back(value);
    return at->second;
  }
  [[nodiscard]] const std::vector<Value>& values() const { return values_; }

 private:
  std::map<Value, std::uint32_t> numbers_;
  std::vector<Value> values_;
};

}  // namespace oprof
