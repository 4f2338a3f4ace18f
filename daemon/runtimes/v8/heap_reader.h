// Reads a live V8's heap, which may move or free anything meanwhile, and may be hostile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/code/process_pages.h"
#include "daemon/runtimes/v8/deopt_positions.h"
#include "daemon/runtimes/v8/js_source.h"
#include "daemon/runtimes/v8/position_tables.h"
#include "daemon/runtimes/v8/v8.h"
#include "libop/base/unique_fd.h"

namespace oprof {

struct HeapScript {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
  std::string name;
  std::int32_t line_offset = 0;
};

struct HeapFunction {
  HeapScript script;
  std::string name;
  std::uint32_t start = 0;  // In the script's source.
};

// What one of V8's compilers made of a function.
struct HeapCode {
  struct Inlining {
    std::size_t function = 0;  // In `functions`.
    SourcePosition call;
  };

  std::uint64_t start = 0;
  std::string instructions;
  PositionTable positions;  // For baseline code, as baseline_positions() gives them.
  // The compiled one, and then those that were inlined. Baseline code does not say whose it is.
  std::vector<HeapFunction> functions;
  std::vector<Inlining> inlinings;
};

// For one short reading, since it keeps the pages that it has read. Each call can hang.
class HeapReader {
 public:
  // Of `process`, it uses what all of that process's descriptions have in common.
  HeapReader(std::uint32_t pid, const bpf::v8_description& process);

  // Nothing if the script is no longer there.
  std::optional<JsSource> source_of(const HeapScript& script);
  std::optional<HeapCode> code_at(std::uint64_t address);

  // 0 if it cannot be read.
  std::uint64_t word(std::uint64_t address) const;
  [[nodiscard]] const bpf::v8_layout& layout() const { return process_.layout; }

 private:
  // Empty if it cannot be read, or is too long.
  [[nodiscard]] std::string bytes(std::uint64_t address, std::uint64_t size) const;
  [[nodiscard]] std::string byte_array(std::uint64_t object) const;
  std::uint64_t find_instructions(std::uint64_t address);
  std::optional<HeapFunction> function_of(std::uint64_t shared);
  PositionTable read_baseline(std::uint64_t bytecode, const std::string& lengths);
  [[nodiscard]] DeoptPoints read_deopt_points(std::uint64_t deopt_data) const;
  bool read_functions(std::uint64_t deopt_data, HeapCode& code);

  const UniqueFd memory_;
  const bpf::v8_description process_;
  mutable ProcessPages pages_{memory_.get()};
};

}  // namespace oprof
