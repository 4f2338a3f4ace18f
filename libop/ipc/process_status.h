#pragma once

#include <string>
#include <string_view>

namespace oprof {

// A value of /proc/PID/status, such as "State" or "VmRSS". Empty if the process is gone.
std::string process_status_field(const std::string& pid, std::string_view name);

}  // namespace oprof
