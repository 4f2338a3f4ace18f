#include "daemon/settings/settings.h"

#include "libop/base/files.h"
#include "libop/session/directory.h"

namespace oprof {

Retention Settings::retention() const {
  // Beyond any disk and any lifetime, yet safe to calculate with.
  return {.max_size = max_size.value_or(std::uint64_t{1} << 56),
          .max_age = max_age.value_or(36500 * kDay)};
}

bool is_history_directory(const std::string& directory) {
  return real_path(directory).value_or(directory) ==
         real_path(kHistoryDirectory).value_or(kHistoryDirectory);
}

Settings default_settings(const std::string& directory) {
  Settings settings;
  if (is_history_directory(directory)) {
    settings.default_rate_hz = kHistoryRateHz;
    settings.command_lines = false;
  }
  return settings;
}

std::vector<std::string> separation_words(Separation separation) {
  std::vector<std::string> words;
  if (separation.library) words.emplace_back("library");
  if (separation.kernel) words.emplace_back("kernel");
  if (separation.thread) words.emplace_back("thread");
  if (separation.cpu) words.emplace_back("cpu");
  return words;
}

}  // namespace oprof
