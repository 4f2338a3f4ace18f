#pragma once

#include <atomic>
#include <cstdint>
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
  std::atomic<Copy> copy_of_replaced = Copy::kUnasked;

  // The first call counts: a time limit may race with the answer.
  void settle(Findings findings) {
    if (claimed_.exchange(true)) return;
    findings_ = std::move(findings);
    settled_.store(true, std::memory_order_release);
  }
  [[nodiscard]] const Findings* findings() const {
    return settled_.load(std::memory_order_acquire) ? &findings_ : nullptr;
  }

 private:
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> settled_ = false;
  Findings findings_;
};

}  // namespace oprof
