// What a count says beyond its task and its stack, as keys and values: a wait's system call, its
// waker. The keys are stored, so none may change.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace oprof {

using StackId = std::uint32_t;

inline constexpr std::string_view kStateKey = "state";  // Of a thread off the CPU: one of these.
inline constexpr std::string_view kBlockedState = "blocked";
inline constexpr std::string_view kRunnableState = "runnable";
inline constexpr std::string_view kParkedState = "parked";
inline constexpr std::string_view kWakerKey = "waker";
inline constexpr std::string_view kSyscallKey = "syscall";
inline constexpr std::string_view kFailedKey = "failed";  // It has no value.
inline constexpr std::string_view kLockKey = "lock";
inline constexpr std::string_view kObjectKey = "object";  // The mutex, file, pipe or socket.
inline constexpr std::string_view kErrorKey = "error";    // An errno's name.
inline constexpr std::string_view kWakerStackKey = "waker_stack";  // A stack, with no text.
// Likewise, of waits that got none of their own: that of a like wait, perhaps on another object.
inline constexpr std::string_view kBorrowedStackKey = "borrowed_stack";
inline constexpr std::string_view kCpuHolderKey = "cpu_holder";  // Who ran while it was runnable.
inline constexpr std::string_view kInterruptKey = "interrupt";   // Its name.
inline constexpr std::string_view kInterruptKindKey = "interrupt_kind";  // irq, vector or softirq.
inline constexpr std::string_view kIrqKey = "irq";                       // Its number.
// Of a level that a lost record may have made wrong. It has no value.
inline constexpr std::string_view kUnsureKey = "unsure";

// Stands for the values that a key had beyond its limit.
inline constexpr std::string_view kOtherValue = "[other]";

struct Label {
  std::string key;
  std::string text;
  StackId stack = 0;  // With its leaf. 0 for none, and wherever stacks were not loaded.

  Label(std::string_view its_key, std::string_view its_text = {}, StackId its_stack = 0)
      : key(its_key), text(its_text), stack(its_stack) {}
  bool operator==(const Label&) const = default;
};

// A count's labels, in the order in which they are shown. No key stands twice.
using Labels = std::vector<Label>;

// Null if there is none.
inline const Label* find_label(const Labels& labels, std::string_view key) {
  const auto found = std::ranges::find(labels, key, &Label::key);
  return found == labels.end() ? nullptr : &*found;
}

// Empty if there is none.
inline std::string_view label_value(const Labels& labels, std::string_view key) {
  const Label* label = find_label(labels, key);
  return label == nullptr ? std::string_view() : label->text;
}

}  // namespace oprof
