#include "libop/ipc/process_status.h"

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {

std::string process_status_field(const std::string& pid, std::string_view name) {
  const std::string status = try_read_file("/proc/" + pid + "/status").value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.substr(0, line.find(':')) == name) {
      return std::string(trim(line.substr(line.find(':') + 1)));
    }
  }
  return "";
}

}  // namespace oprof
