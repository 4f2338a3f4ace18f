#include "daemon/pipeline/job.h"

#include <algorithm>
#include <utility>

namespace oprof {

void Job::detach(bool keep_stack) {
  stack_was_dropped = !keep_stack && !raw.stack.empty();
  if (!keep_stack) raw.stack = {};
  auto words = std::make_unique_for_overwrite<std::uint64_t[]>(
      raw.callchain.size() + raw.registers.size() + (raw.stack.size() + 7) / 8);
  std::uint64_t* registers = std::copy(raw.callchain.begin(), raw.callchain.end(), words.get());
  auto* stack = reinterpret_cast<std::byte*>(
      std::copy(raw.registers.begin(), raw.registers.end(), registers));
  std::copy(raw.stack.begin(), raw.stack.end(), stack);
  raw.callchain = {words.get(), raw.callchain.size()};
  raw.registers = {registers, raw.registers.size()};
  raw.stack = {stack, raw.stack.size()};
  own_words = std::move(words);
}

}  // namespace oprof
