#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <optional>
#include <span>

#include "daemon/rings/ring_reader.h"
#include "events/open.h"
#include "libop/base/error.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// The limit on locked memory leaves no room for a ring of that size.
class RingTooLarge : public Error {
 public:
  using Error::Error;
};

// The attr fields that events must share to write into one Ring, and to be merged with others.
void prepare_for_ring(perf_event_attr& attr);
// An event that counts nothing, which any user may open. It is prepared for a ring.
perf_event_attr dummy_attr();

// A counter's value, two times, and from Linux 6.0 its lost records.
std::uint64_t counter_read_format();
// As try_open_event(), with that format.
UniqueFd try_open_counter(perf_event_attr attr, EventTarget target);

// One CPU's mapped ring. It hangs on an event that counts nothing, so that the events that write
// into it can come and go.
class Ring {
 public:
  // Takes the descriptor from open_ring_owner(). Throws RingTooLarge.
  Ring(UniqueFd owner, std::size_t bytes);
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  // Readable each time that the owner's `wake_bytes` more have been written.
  [[nodiscard]] int fd() const { return owner_.get(); }
  [[nodiscard]] RingReader& reader() { return *reader_; }

 private:
  UniqueFd owner_;
  std::span<std::byte> mapping_;
  std::optional<RingReader> reader_;
};

// None if the CPU is offline. Without `privileged`, it is tied to this process.
UniqueFd open_ring_owner(int cpu, std::size_t wake_bytes, bool privileged);

}  // namespace oprof
