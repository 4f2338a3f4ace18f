#include "libop/image/go_functions.h"

#include <optional>

namespace oprof {

std::vector<GoFunction> go_functions(const ElfFile& file) {
  std::vector<GoFunction> found;
  const std::optional<GoTable> table = file.present().empty() ? GoTable::find(file) : std::nullopt;
  for (std::size_t index = 0; table && index < table->size(); ++index) {
    const std::optional<GoRecord> record = table->record(index);
    if (!record) continue;
    const std::uint64_t start = table->text() + record->code.start;
    const std::string_view name = table->name_at(GoTable::kNames, record->name);
    if (name.empty() || (!found.empty() && found.back().start + found.back().size > start))
      continue;
    found.push_back({.start = start,
                     .size = record->code.end - record->code.start,
                     .name = name,
                     .frame_sizes = record->frame_sizes != 0
                                        ? table->bytes_at(GoTable::kValues, record->frame_sizes)
                                        : Bytes(),
                     .is_root = record->is_root,
                     .sets_stack_pointer = record->sets_stack_pointer});
  }
  return found;
}

}  // namespace oprof
