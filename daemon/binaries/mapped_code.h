#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace oprof {

class FileImage;

// What an mmap record turns out to mean, and any later ones of the same file. The record is all
// that is known at first; a thread that may wait for a file system settles the rest.
struct MappedCode {
  struct Findings {
    // For a file, never null. For anonymous memory, the program if this lies where its text does.
    std::shared_ptr<FileImage> image;
    std::uint64_t text_start = 0;  // Where that text starts.
    // The first bytes of memory that may be a copy of a binary's text, to tell by.
    std::uint64_t probe_address = 0;
    std::string probe;
  };
  enum class Copy : std::uint8_t { kUnasked, kChecking, kYes, kNo };

  bool anonymous = false;
  bool may_be_generated = false;  // Also a memfd or a deleted file, unless that is ELF.
  bool may_be_program = false;
  bool is_shared = false;  // Of anonymous memory.
  bool is_for_uprobes = false;
  std::atomic<Copy> copy_of_replaced = Copy::kUnasked;
  // If set, nothing is done to settle it until its findings are first wanted, which calls this.
  std::function<void()> start_settling;

  // The first call counts: a time limit may race with the answer.
  void settle(Findings findings) {
    if (claimed_.exchange(true)) return;
    findings_ = std::move(findings);
    settled_.store(true, std::memory_order_release);
  }
  [[nodiscard]] const Findings* findings() const {
    if (settled_.load(std::memory_order_acquire)) return &findings_;
    if (start_settling && !wanted_.exchange(true)) start_settling();
    return nullptr;
  }

 private:
  mutable std::atomic<bool> wanted_ = false;
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> settled_ = false;
  Findings findings_;
};

}  // namespace oprof
