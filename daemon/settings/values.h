// The values of settings, read the same way from an option and from daemonrc. Each throws an
// Error that quotes the value; the caller says where it stood.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/time.h"
#include "libop/model/slice.h"

namespace oprof {

bool parse_switch(const std::string& value);
std::uint64_t parse_count(const std::string& value);
std::optional<std::uint32_t> parse_stack_depth(const std::string& value);
Separation parse_separation(const std::string& value);
// Empty for "none", and for "all" images.
std::string parse_vmlinux(const std::string& value);
std::vector<std::string> parse_image_filter(const std::string& value);
// Nothing means no limit.
std::optional<std::uint64_t> parse_max_size(const std::string& value);
std::optional<Nanoseconds> parse_max_age(const std::string& value);
double parse_max_overhead(const std::string& value);
std::uint64_t parse_ring_budget(const std::string& value);
// 0 for none.
Nanoseconds parse_trace_window(const std::string& value);
std::uint64_t parse_trace_limit(const std::string& value);

// The kernel reports mappings by their real paths, and the daemon has another working directory.
std::string image_pattern(const std::string& word);

// In the largest unit that loses nothing: "4GiB", "36h".
std::string exact_size(std::uint64_t bytes);
std::string exact_duration(Nanoseconds duration);

}  // namespace oprof
