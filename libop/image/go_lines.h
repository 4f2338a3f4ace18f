// The lines and inlined calls in Go's table. They are those of its DWARF, but a function's own lie
// apart and uncompressed, so a copy can keep them alone.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "libop/image/go_table.h"

namespace oprof {

struct GoFunctionLines {
  // A value, up to that offset in the function.
  template <typename Value>
  struct Run {
    std::uint64_t end = 0;
    Value value{};
  };
  struct Call {
    std::string_view name;
    std::uint32_t first_line = 0;
    std::uint32_t offset = 0;  // Of an instruction of its caller that is on the line of the call.
  };

  // Empty or 0 where there is none.
  [[nodiscard]] std::string_view file_at(std::uint64_t offset) const;
  [[nodiscard]] std::uint32_t line_at(std::uint64_t offset) const;
  // The innermost. 0 is the function itself, and a caller has a lower number than its callee.
  [[nodiscard]] std::size_t call_at(std::uint64_t offset) const;

  AddressRange code;
  std::vector<Call> calls;
  std::vector<Run<std::string_view>> files;
  std::vector<Run<std::uint32_t>> lines;
  std::vector<Run<std::uint32_t>> innermost;
  std::vector<Bytes> places;  // All of the file that was read for it.
};

class GoLines {
 public:
  // Nothing also if this release of Go keeps its inlined calls in another way.
  static std::optional<GoLines> find(const ElfFile& file);

  [[nodiscard]] const GoTable& table() const { return table_; }
  [[nodiscard]] AddressRange code() const { return code_; }
  // Nothing if it has no lines, or if any part of them is absent or damaged.
  [[nodiscard]] std::optional<GoFunctionLines> function_at(std::uint64_t address) const;
  // All of the file that find() needs, beside its headers.
  [[nodiscard]] const std::vector<Bytes>& anchors() const { return anchors_; }
  // To the end of their segment.
  [[nodiscard]] Bytes call_trees() const { return call_trees_; }

 private:
  GoLines(ElfFile file, GoTable table);
  // The first from there on whose row is present, or the table's size.
  [[nodiscard]] std::size_t next_present(std::size_t index) const;
  [[nodiscard]] std::optional<GoFunctionLines> function(std::size_t index) const;
  bool find_call_trees(const GoModule& module);
  std::string_view read_name(GoTable::Part part, std::uint64_t offset, GoFunctionLines& into) const;
  // Each value has `bias` added.
  std::vector<GoFunctionLines::Run<std::uint32_t>> read_runs(std::uint32_t table,
                                                             std::uint32_t bias,
                                                             GoFunctionLines& into) const;
  void read_files(const GoRecord& record, GoFunctionLines& into) const;
  bool read_calls(const GoRecord& record, GoFunctionLines& into) const;
  [[nodiscard]] bool are_present(const std::vector<Bytes>& places) const;

  ElfFile file_;
  GoTable table_;
  AddressRange code_;
  Bytes call_trees_;
  std::vector<Bytes> anchors_;
};

}  // namespace oprof
