#include "daemon/pipeline/job.h"

#include <cstring>

namespace oprof {

void Job::detach(bool keep_stack) {
  if (!keep_stack) raw.stack = {};
  const std::size_t stack_at = raw.callchain.size() + raw.registers.size();
  std::vector<std::uint64_t> words;
  words.reserve(stack_at + (raw.stack.size() + 7) / 8);
  words.insert(words.end(), raw.callchain.begin(), raw.callchain.end());
  words.insert(words.end(), raw.registers.begin(), raw.registers.end());
  words.resize(stack_at + (raw.stack.size() + 7) / 8);
  if (!raw.stack.empty()) std::memcpy(&words[stack_at], raw.stack.data(), raw.stack.size());

  const std::span<const std::uint64_t> copy = words;
  raw.registers = copy.subspan(raw.callchain.size(), raw.registers.size());
  raw.callchain = copy.first(raw.callchain.size());
  raw.stack = std::as_bytes(copy.subspan(stack_at)).first(raw.stack.size());
  own_bytes = std::move(words);
}

}  // namespace oprof
