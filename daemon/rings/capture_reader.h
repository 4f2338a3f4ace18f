#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/bpf/sample_hook.h"
#include "daemon/code/capture.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// Puts together what was captured for each sample in one ring, from the records before it.
class CaptureDecoder {
 public:
  // `payload` is what a BPF program wrote, in that thread. It must last until end_pass().
  void add(Bytes payload, std::uint32_t tid);
  // Due for every sample. The result lasts until end_pass(), and is null if there is nothing.
  SampleCapture* take(std::uint32_t tid);
  [[nodiscard]] bool is_empty() const { return !next_; }
  void end_pass();

 private:
  void add_piece(ByteReader payload);
  Capture& rest();

  std::optional<SampleCapture> next_;
  std::uint32_t tid_ = 0;
  std::vector<std::byte> carried_;  // The stack of a sample that is left for the next pass.
  std::deque<SampleCapture> of_pass_;
};

// The event through which a SampleHook writes into one CPU's ring.
class CaptureReader {
 public:
  // Null if the event cannot be opened. `stack_copy` is that of the ring's samples, or 0.
  static std::unique_ptr<CaptureReader> open(std::shared_ptr<SampleHook> hook, int cpu, int ring_fd,
                                             std::size_t ring_bytes, std::uint32_t stack_copy);
  CaptureReader(const CaptureReader&) = delete;
  CaptureReader& operator=(const CaptureReader&) = delete;
  ~CaptureReader();

  void set_enabled(bool enabled);
  [[nodiscard]] const UniqueFd& event() const { return event_; }
  [[nodiscard]] std::uint64_t id() const { return id_; }

  void begin_pass();  // Before the ring's.
  void on_own_record(Bytes record);
  // For a sample of another event. The result is null, or lasts until end_pass().
  SampleCapture* on_sample(Bytes record);
  void end_pass();  // Before the ring's.
  // After the ring's. Gives the size of a stack that had no room, or 0.
  std::uint64_t make_room();

 private:
  CaptureReader() = default;

  std::shared_ptr<SampleHook> hook_;
  int cpu_ = 0;
  UniqueFd event_;
  std::uint64_t id_ = 0;
  std::uint64_t room_ = 0;
  std::uint64_t sent_before_pass_ = 0;
  std::uint32_t sample_copy_ = 0;
  CaptureDecoder decoder_;
};

}  // namespace oprof
