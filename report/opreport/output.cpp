#include "report/opreport/output.h"

#include <algorithm>

namespace oprof {

void ReportOutput::write(std::string_view text) {
  constexpr std::size_t kBufferSize = 64 << 10;
  if (buffer_.size() + text.size() >= kBufferSize) flush();
  if (text.size() >= kBufferSize) return sink_(text);
  buffer_ += text;
}

void ReportOutput::line(std::string_view text) {
  buffer_ += text.substr(0, text.find_last_not_of(' ') + 1);
  write("\n");
}

void ReportOutput::flush() {
  if (!buffer_.empty()) sink_(buffer_);
  buffer_.clear();
}

void add_field(std::string& line, std::string_view value, std::size_t width) {
  const auto characters = static_cast<std::size_t>(
      std::ranges::count_if(value, [](char byte) { return (byte & 0xc0) != 0x80; }));
  line += value;
  line.append(characters < width ? width - characters : 1, ' ');
}

}  // namespace oprof
