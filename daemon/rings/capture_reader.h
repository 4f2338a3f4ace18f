#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "daemon/bpf/sample_hook.h"
#include "daemon/code/capture.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// Puts together the Capture of each sample in one ring, from the records that stand before it.
class CaptureDecoder {
 public:
  // `payload` is what a BPF program wrote, in that thread. Gives how many bytes of stack it holds.
  std::size_t add(Bytes payload, std::uint32_t tid);
  // Due for every sample. Null if nothing was captured for it.
  std::unique_ptr<Capture> take(std::uint32_t tid);
  [[nodiscard]] bool is_empty() const { return !capture_; }

 private:
  std::size_t add_piece(ByteReader payload);

  std::unique_ptr<Capture> capture_;
  std::uint32_t tid_ = 0;
};

// The event through which a SampleHook writes into one CPU's ring.
class CaptureReader {
 public:
  // Null if the event cannot be opened. `stack_copy` is that of the ring's samples.
  static std::unique_ptr<CaptureReader> open(std::shared_ptr<SampleHook> hook, int cpu, int ring_fd,
                                             std::size_t ring_bytes, std::uint32_t stack_copy);
  CaptureReader(const CaptureReader&) = delete;
  CaptureReader& operator=(const CaptureReader&) = delete;
  ~CaptureReader();

  void set_enabled(bool enabled);
  [[nodiscard]] const UniqueFd& event() const { return event_; }
  [[nodiscard]] std::uint64_t id() const { return id_; }

  void on_own_record(Bytes record);
  // For a sample of another event. The result is null, or lasts until end_pass().
  std::unique_ptr<Capture>* on_sample(Bytes record) {
    return decoder_.is_empty() ? nullptr : keep_for(record);
  }
  void end_pass();

 private:
  CaptureReader() = default;
  [[nodiscard]] std::int64_t wanted_room() const;
  std::unique_ptr<Capture>* keep_for(Bytes record);

  std::shared_ptr<SampleHook> hook_;
  int cpu_ = 0;
  UniqueFd event_;
  std::uint64_t id_ = 0;
  std::int64_t ring_bytes_ = 0;
  std::int64_t room_ = 0;  // For stacks, as the hook was last told.
  std::uint32_t sample_copy_ = 0;
  CaptureDecoder decoder_;
  std::deque<std::unique_ptr<Capture>> of_pass_;
  std::int64_t stack_bytes_of_pass_ = 0;
};

}  // namespace oprof
