// Finds where a function's calls start and end, from its instructions.
//
// The kernel's return probes replace the return address on the stack. That ends a program that
// throws through the frame or moves its stack, as Go does, and hides callers from dlsym() and from
// every unwinder. So the probes go on the return instructions themselves, also on those of the code
// that the function jumps to, and the stack stays as it is.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "libop/cfi/call_frames.h"
#include "libop/cfi/instruction.h"
#include "libop/image/plt.h"
#include "libop/image/symbol_table.h"

namespace oprof {

// Addresses are link-time ones.
struct CallBounds {
  std::uint64_t entry = 0;
  std::int16_t pushed = 0;  // The bytes by which the stack has grown at `entry`.
  bool loops_to_entry = false;
  std::set<std::uint64_t> returns;
  std::set<std::uint64_t> jumps_away;  // Into another file, or through a pointer.
};

class CodeFlow {
 public:
  // The first file is a binary of a CPU that architecture_of() knows, and any other has its
  // symbols.
  explicit CodeFlow(const std::vector<ElfFile>& files);

  // Nothing if an instruction is not understood, or cannot take a probe.
  std::optional<CallBounds> bounds_of(std::uint64_t function, bool keep_arguments);
  // Where calls of the function of that name go: its start, and PLT stubs.
  [[nodiscard]] std::vector<std::uint64_t> entries_of(std::string_view name) const;
  // The instructions that follow direct calls of those addresses, each with its callee.
  std::map<std::uint64_t, std::uint64_t> return_sites(const std::set<std::uint64_t>& callees);
  [[nodiscard]] bool can_probe(std::uint64_t address) const;

 private:
  // A function, or a part that the compiler has split off.
  struct Region {
    AddressRange code;
    std::set<std::uint64_t> returns;
    std::set<std::uint64_t> indirect_jumps;
    std::map<std::uint64_t, std::uint64_t> jumps;  // Their targets.
    std::set<std::uint64_t> after_calls;
  };

  const Region* region_at(std::uint64_t address);
  [[nodiscard]] std::optional<Region> decode_region(AddressRange code) const;
  [[nodiscard]] const Fde* unwind_entry_at(std::uint64_t address) const;
  [[nodiscard]] bool may_have_no_frame(std::uint64_t address) const;
  [[nodiscard]] std::optional<std::uint64_t> past_stub(std::uint64_t target) const;
  bool choose_entry(std::uint64_t function, const std::set<std::uint64_t>& targets,
                    bool keep_arguments, CallBounds& bounds) const;

  ElfFile file_;
  const Architecture& cpu_;
  SymbolTable symbols_;
  CallFrames frames_;
  std::vector<PltStub> stubs_;
  std::multimap<std::string_view, std::uint64_t> defined_;
  std::map<std::uint64_t, std::optional<Region>> regions_;  // By start.
};

}  // namespace oprof
