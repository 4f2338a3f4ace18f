#include "daemon/bpf/bpf_ring.h"

#include <sys/mman.h>

#include <atomic>

#include "daemon/bpf/bpf_calls.h"

namespace oprof {

BpfRing::BpfRing(std::size_t bytes)
    : page_(static_cast<std::size_t>(sysconf(_SC_PAGESIZE))),
      bytes_(bytes),
      map_(call_bpf(BPF_MAP_CREATE,
                    [&](bpf_attr& attr) {
                      attr.map_type = BPF_MAP_TYPE_RINGBUF;
                      attr.max_entries = bytes;
                    })),
      ours_(mmap(nullptr, page_, PROT_READ | PROT_WRITE, MAP_SHARED, map_.get(), 0)),
      theirs_(mmap(nullptr, page_ + 2 * bytes, PROT_READ, MAP_SHARED, map_.get(),
                   static_cast<off_t>(page_))) {}

BpfRing::~BpfRing() {
  if (ours_ != MAP_FAILED) munmap(ours_, page_);
  if (theirs_ != MAP_FAILED) munmap(theirs_, page_ + 2 * bytes_);
}

BpfRing::operator bool() const { return ours_ != MAP_FAILED && theirs_ != MAP_FAILED; }

void BpfRing::drain(const std::function<void(Bytes record)>& take) {
  const std::atomic_ref consumed(*static_cast<std::size_t*>(ours_));
  const std::size_t end =
      std::atomic_ref(*static_cast<std::size_t*>(theirs_)).load(std::memory_order_acquire);
  std::size_t position = consumed.load(std::memory_order_relaxed);
  while (position != end) {
    std::byte* head = static_cast<std::byte*>(theirs_) + page_ + (position & (bytes_ - 1));
    const std::uint32_t word =
        std::atomic_ref(*reinterpret_cast<std::uint32_t*>(head)).load(std::memory_order_acquire);
    if ((word & BPF_RINGBUF_BUSY_BIT) != 0) break;
    const std::size_t length = word & ~BPF_RINGBUF_DISCARD_BIT;
    if (length == word) take({head + BPF_RINGBUF_HDR_SZ, length});
    position += BPF_RINGBUF_HDR_SZ + (length + 7) / 8 * 8;
  }
  consumed.store(position, std::memory_order_release);
}

}  // namespace oprof
