// For output that is about one version of one binary.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libop/model/profile.h"
#include "libop/query/specification.h"

namespace oprof {

using WeightsByName = std::map<std::string, std::uint64_t>;
std::vector<std::string> hottest_names(const WeightsByName& weights, std::size_t most);

bool is_same_version(const Image& a, const Image& b);

// Throws Error, saying how to narrow the specification, unless the profile comes to one. `output`
// names what is to be written.
ImageId choose_one_binary(const Profile& profile, const Specification& specification,
                          std::string_view output);

}  // namespace oprof
