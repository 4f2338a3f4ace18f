#pragma once

#include <cstdint>
#include <memory>

namespace oprof {

struct MappedCode;

// A range of executable memory. ImageRegistry::notice() makes these.
struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t file_offset = 0;  // Of `start`.
  std::shared_ptr<MappedCode> code;
  // The binary that was mapped here before, if this may be a copy of its text on huge pages.
  std::shared_ptr<MappedCode> replaced;
  std::uint64_t replaced_offset = 0;
};

// One process's code at one moment. A copy costs a reference count and never changes with the
// original: take one at fork, and for each sample that waits or goes to another thread.
// Drop that copy on the thread that changes the original. After exec, start again from an empty
// one.
class AddressSpace {
 public:
  // Replaces whatever it overlaps. The first file to be mapped is taken for the program.
  void map(const Mapping& mapping);

  [[nodiscard]] const Mapping* find(std::uint64_t address) const;
  // The highest that starts no higher.
  [[nodiscard]] const Mapping* below(std::uint64_t address) const;
  [[nodiscard]] MappedCode* program() const;
  // Not if it replaces only a second mapping of that file, which V8 makes of its builtins.
  [[nodiscard]] bool replaces_program_text(const Mapping& mapping) const;
  [[nodiscard]] std::uint64_t highest_address() const;
  // The same for copies, for as long as they last.
  [[nodiscard]] const void* identity() const { return state_.get(); }
  [[nodiscard]] bool empty() const { return !state_; }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace oprof
