#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "daemon/bpf/bpf_object.h"
#include "daemon/sources/source.h"

namespace oprof {

// The script frames of allocations. They lie on the interpreter's heap, which no copy of the stack
// has, so a BPF program reads them at a uprobe in our own copy of libopheap.so.
class HeapScripts {
 public:
  explicit HeapScripts(const SourceConfig& config);  // Throws Error, and can take long.

  // As a HeapRingReader::ScriptFinder.
  std::unique_ptr<Capture> take(std::uint64_t name, std::uint64_t stack_pointer);
  // Forgets those that were there at the last call: they are another recorder's, or were dropped.
  void forget_old();

 private:
  using Captures = std::unordered_map<std::uint64_t, std::vector<std::byte>>;

  void read_ring();

  BpfObject object_;
  std::shared_ptr<void> readers_;
  BpfLink probe_;
  Captures recent_;
  Captures old_;
  std::size_t recent_bytes_ = 0;
};

}  // namespace oprof
