#include "libop/image/go_lines.h"

#include <algorithm>
#include <utility>

namespace oprof {
namespace {

template <typename Value>
Value value_in(const std::vector<GoFunctionLines::Run<Value>>& runs, std::uint64_t offset) {
  const auto run = std::ranges::upper_bound(runs, offset, {}, &GoFunctionLines::Run<Value>::end);
  return run != runs.end() ? run->value : Value();
}

std::uint32_t highest_in(const std::vector<GoFunctionLines::Run<std::uint32_t>>& runs) {
  std::uint32_t highest = 0;
  for (const auto& run : runs) highest = std::max(highest, run.value);
  return highest;
}

}  // namespace

std::string_view GoFunctionLines::file_at(std::uint64_t offset) const {
  return value_in(files, offset);
}

std::uint32_t GoFunctionLines::line_at(std::uint64_t offset) const {
  return value_in(lines, offset);
}

std::size_t GoFunctionLines::call_at(std::uint64_t offset) const {
  return value_in(innermost, offset);
}

std::optional<GoLines> GoLines::find(const ElfFile& file) {
  std::optional<GoTable> table = GoTable::find(file);
  const std::optional<GoModule> module = table ? table->find_module() : std::nullopt;
  if (!table || !module) return std::nullopt;
  GoLines lines(file, std::move(*table));
  lines.anchors_ = module->places;
  lines.anchors_.push_back(lines.table_.header());
  if (lines.code_.end <= lines.code_.start || !lines.are_present(lines.anchors_) ||
      !lines.find_call_trees(*module))
    return std::nullopt;
  return lines;
}

GoLines::GoLines(ElfFile file, GoTable table) : file_(std::move(file)), table_(std::move(table)) {
  code_ = {table_.text() + table_.row(0).code_offset,
           table_.text() + table_.row(table_.size()).code_offset};
}

std::size_t GoLines::next_present(std::size_t index) const {
  const FileRanges& present = file_.present();
  while (index < table_.size() && !file_.is_present(table_.rows_of(index))) {
    const std::uint64_t offset = range_of(table_.rows_of(index), file_.bytes()).start;
    const auto next = std::ranges::upper_bound(present, offset, {}, &AddressRange::start);
    if (next == present.end()) return table_.size();
    index += (next->start - offset + sizeof(GoTable::Row) - 1) / sizeof(GoTable::Row);
  }
  return std::min(index, table_.size());
}

// Releases move the word that points to them. The right one makes sense of a large tree.
bool GoLines::find_call_trees(const GoModule& module) {
  constexpr std::size_t kFirstPossibleWord = 38;
  constexpr std::uint32_t kCallsOfLargeTree = 8;
  std::size_t runs_left = 1 << 20;
  for (std::size_t index = next_present(0); index < table_.size();
       index = next_present(index + 1)) {
    const std::optional<GoRecord> record = table_.record(index);
    if (!record) continue;
    GoFunctionLines sample{.code = record->code};
    const auto runs = read_runs(record->inlined_calls, 1, sample);
    if (runs.size() > runs_left) break;
    runs_left -= runs.size();
    if (highest_in(runs) < kCallsOfLargeTree) continue;
    for (std::size_t word = kFirstPossibleWord; word < module.words.size(); ++word) {
      call_trees_ = table_.bytes_at(module.words[word]);
      const std::optional<GoFunctionLines> read = function(index);
      if (!read || read->calls.back().offset == 0) continue;
      anchors_.insert(anchors_.end(), read->places.begin(), read->places.end());
      return true;
    }
    break;
  }
  return false;
}

std::optional<GoFunctionLines> GoLines::function_at(std::uint64_t address) const {
  if (!code_.holds(address)) return std::nullopt;
  // The last present row that starts at or before it.
  std::size_t low = 0;
  for (std::size_t high = table_.size(); high - low > 1;) {
    const std::size_t middle = low + (high - low) / 2;
    const std::size_t probe = next_present(middle);
    if (probe < high && table_.text() + table_.row(probe).code_offset <= address) {
      low = probe;
    } else {
      high = middle;
    }
  }
  std::optional<GoFunctionLines> found = function(low);
  if (found && !found->code.holds(address)) found.reset();
  return found;
}

std::optional<GoFunctionLines> GoLines::function(std::size_t index) const {
  const std::optional<GoRecord> record = table_.record(index);
  if (!record || record->code.end > file_.bytes().size()) return std::nullopt;
  GoFunctionLines read{
      .code = {table_.text() + record->code.start, table_.text() + record->code.end},
      .places = {table_.rows_of(index), record->bytes}};
  read.calls.push_back({read_name(GoTable::kNames, record->name, read), record->first_line});
  read.lines = read_runs(record->lines, 0, read);
  read_files(*record, read);
  if (read.lines.empty() || !read_calls(*record, read) || !are_present(read.places)) {
    return std::nullopt;
  }
  return read;
}

// Empty unless a name starts there.
std::string_view GoLines::read_name(GoTable::Part part, std::uint64_t offset,
                                    GoFunctionLines& into) const {
  const std::string_view name = table_.name_at(part, offset);
  const std::size_t before = offset != 0 ? 1 : 0;
  const Bytes place =
      ByteReader(table_.bytes_at(part, offset - before)).take(before + name.size() + 1);
  into.places.push_back(place);
  return place.empty() || (before != 0 && place.front() != std::byte{0}) ? "" : name;
}

std::vector<GoFunctionLines::Run<std::uint32_t>> GoLines::read_runs(std::uint32_t table,
                                                                    std::uint32_t bias,
                                                                    GoFunctionLines& into) const {
  std::vector<GoFunctionLines::Run<std::uint32_t>> runs;
  if (table == 0) return runs;
  const Bytes bytes = table_.bytes_at(GoTable::kValues, table);
  GoValues values(bytes, into.code.end - into.code.start, table_.instruction_unit());
  while (values.next()) {
    runs.push_back({values.code().end, values.value() < 0 ? 0 : values.value() + bias});
  }
  into.places.push_back(bytes.first(values.bytes_read()));
  return runs;
}

void GoLines::read_files(const GoRecord& record, GoFunctionLines& into) const {
  for (const auto& run : read_runs(record.files, 1, into)) {
    const std::uint64_t row = std::uint64_t{record.first_file} + run.value - 1;
    const Bytes place = ByteReader(table_.bytes_at(GoTable::kFiles, 4 * row)).take(4);
    into.files.push_back({run.end});
    if (run.value == 0 || place.empty()) continue;
    into.places.push_back(place);
    into.files.back().value =
        read_name(GoTable::kFileNames, ByteReader(place).read<std::uint32_t>(), into);
  }
}

bool GoLines::read_calls(const GoRecord& record, GoFunctionLines& into) const {
  into.innermost = read_runs(record.inlined_calls, 1, into);
  const std::uint64_t count = highest_in(into.innermost);
  if (count == 0) return true;
  const bool is_old = table_.is_before_1_20();
  ByteReader trees(call_trees_);
  trees.seek(record.call_tree);
  const Bytes tree = trees.take(count * (is_old ? 20 : 16));
  into.places.push_back(tree);
  for (ByteReader nodes(tree); !nodes.at_end();) {
    nodes.skip(is_old ? 12 : 4);
    GoFunctionLines::Call call{read_name(GoTable::kNames, nodes.read<std::uint32_t>(), into)};
    call.offset = nodes.read<std::uint32_t>();
    if (!is_old) call.first_line = nodes.read<std::uint32_t>();
    if (call.name.empty() || call.offset >= into.code.end - into.code.start ||
        into.call_at(call.offset) >= into.calls.size()) {
      return false;
    }
    into.calls.push_back(call);
  }
  return trees.ok();
}

bool GoLines::are_present(const std::vector<Bytes>& places) const {
  return std::ranges::all_of(places, [&](Bytes place) { return file_.is_present(place); });
}

}  // namespace oprof
