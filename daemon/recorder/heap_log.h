// What a program did to its heap, on its way from the heap source to the LiveHeaps sink.
//
// An allocation's stack may have to wait for an image, but no free may overtake it. So changes keep
// their order here, and only the stack goes through the Recorder, as a Sample that points back.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include "daemon/tasks/tracked_task.h"

namespace oprof {

struct HeapStack;
class KnownStacks;

// Bytes of the recorder's memory that one user's heaps, or everybody's, may take.
struct HeapBudget {
  std::size_t limit = 0;
  std::shared_ptr<HeapBudget> whole;  // That this is a part of.
  std::size_t used = 0;

  [[nodiscard]] bool is_spent() const { return used >= limit || (whole && whole->is_spent()); }
  void charge(std::ptrdiff_t bytes) {
    used += static_cast<std::size_t>(bytes);
    if (whole) whole->charge(bytes);
  }
};

struct HeapChange {
  enum class Kind : std::uint8_t {
    kAllocate,
    kFree,
    kMap,
    kUnmap,
    kDoubt,  // Any block that is live by now may have been freed unseen.
  };

  Kind kind = Kind::kDoubt;
  bool awaits_stack = false;
  bool has_known_stack = false;  // So it has no sample, and has yet to be counted.
  Nanoseconds time = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;  // These two are what it stands for.
  std::uint64_t blocks = 0;
  std::uint64_t ring_position = 0;
  std::shared_ptr<HeapStack> stack;  // Null if its sample was dropped.
};

// Of one program, from when it joined.
struct HeapLog {
  std::uint32_t pid = 0;
  Nanoseconds since = 0;
  std::shared_ptr<HeapBudget> budget;
  std::shared_ptr<KnownStacks> known_stacks;  // Null where they are not worth it.
  std::uint32_t allocated_event = 0;
  std::uint32_t live_event = 0;
  std::uint32_t peak_event = 0;
  std::shared_ptr<const void> ring;  // Waiting samples point into it.
  std::deque<HeapChange> changes;
  bool is_closed = false;  // No more will be added.

  // The Recorder sets these.
  ProcessPointer process;    // From its first sample on.
  bool is_over = false;      // The program has ended, or is none of the target's.
  std::uint64_t unheld = 0;  // Allocations that the budget had no room for.

  // What is written after an exec, or once the pid has been used again, is not that program's.
  [[nodiscard]] bool is_of(const TrackedProcess& running) const {
    return running.program_since <= since;
  }
};

// What only an allocation's sample has. However the sample ends, its change waits no longer.
struct HeapDetail {
  HeapDetail(std::shared_ptr<HeapLog> its_log, HeapChange& its_change)
      : log(std::move(its_log)), change(its_change) {
    change.awaits_stack = true;
  }
  HeapDetail(const HeapDetail&) = delete;
  HeapDetail& operator=(const HeapDetail&) = delete;
  ~HeapDetail() { change.awaits_stack = false; }

  std::shared_ptr<HeapLog> log;
  HeapChange& change;
  std::array<std::uint64_t, 16> registers;
  std::uint64_t stack_pointer = 0;  // These three are for KnownStacks.
  std::uint64_t program_counter = 0;
  std::uint32_t tid = 0;
};

}  // namespace oprof
