#include "libop/image/debuginfo/go_index.h"

#include <optional>

namespace oprof {
namespace {

SourceLine go_line(const GoFunctionLines& function, std::uint64_t offset) {
  return {function.file_at(offset), function.line_at(offset)};
}

}  // namespace

const GoFunctionLines* GoIndex::function_at(std::uint64_t address) {
  const auto known = functions_.upper_bound(address);
  if (known != functions_.end() && known->second.code.holds(address)) return &known->second;
  std::optional<GoFunctionLines> read = lines_.function_at(address);
  if (!read) return nullptr;
  read->places = std::vector<Bytes>();
  const std::uint64_t end = read->code.end;
  return &functions_.insert_or_assign(end, std::move(*read)).first->second;
}

SourceLine GoIndex::line_at(std::uint64_t address) {
  const GoFunctionLines* function = function_at(address);
  return function != nullptr ? go_line(*function, address - function->code.start) : SourceLine();
}

std::vector<SourceFrame> GoIndex::frames_at(std::uint64_t address) {
  std::vector<SourceFrame> frames;
  const GoFunctionLines* function = function_at(address);
  if (function == nullptr) return frames;
  std::uint64_t offset = address - function->code.start;
  if (!go_line(*function, offset).known()) return frames;
  for (;;) {
    const std::size_t number = function->call_at(offset);
    const GoFunctionLines::Call& call = function->calls[number];
    frames.push_back({call.name, go_line(*function, offset), call.first_line});
    if (number == 0) return frames;
    offset = call.offset;
  }
}

// Before Go 1.20 the line of its first instruction must do.
SourceLine GoIndex::function_line(std::uint64_t address) {
  const GoFunctionLines* function = function_at(address);
  if (function == nullptr) return {};
  const std::vector<SourceFrame> frames = frames_at(function->code.start);
  if (frames.empty()) return {};
  const SourceFrame& own = frames.back();
  return {own.position.file, own.first_line != 0 ? own.first_line : own.position.line};
}

}  // namespace oprof
