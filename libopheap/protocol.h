// What libopheap.so and a recorder both see.
//
// A process makes a ring in a sealed memfd, connects to the recorder's socket, sends the descriptor
// and hangs up. So it keeps no descriptor, pays for the memory itself, and awaits no answer. To
// connect and send nothing asks the recorder to drain its rings.
#pragma once

#include <cstdint>

namespace oprof {

inline constexpr const char* kHeapLibrary = "libopheap.so";
inline constexpr const char* kHeapSocketVariable = "OPROF_HEAP_SOCKET";
inline constexpr const char* kHeapBytesVariable = "OPROF_HEAP_BYTES";
// Without the variable: the service's, and else that of any recorder of the whole machine.
inline constexpr const char* kHistoryHeapSocket = "/var/lib/oprofile-history/heap";
inline constexpr const char* kCommonHeapSocket = "@oprof-heap";

inline constexpr std::uint64_t kDefaultHeapInterval = 512 << 10;
inline constexpr std::uint64_t kLargestHeapInterval = 1 << 30;
inline constexpr std::uint64_t kHeapProtocol = 0x3170'6165'6870'6f00;  // "\0opheap1"
inline constexpr std::uint64_t kLargestHeapRing = 8 << 20;

// It is followed by the records, in a power of two of bytes. Positions count bytes for ever, and
// times are CLOCK_MONOTONIC.
struct alignas(4096) HeapRing {
  std::uint64_t protocol;
  std::uint64_t interval;  // Mean bytes between samples. 1 takes every allocation.
  std::int64_t joined_at;
  std::uint64_t runs_scripts;
  std::uint64_t secret;  // Added to a record's position, it names the record's script frames.

  alignas(64) std::uint64_t head;  // Up to where the threads have reserved.
  std::uint64_t lost_allocations;
  std::uint64_t lost_frees;

  // The recorder writes these.
  alignas(64) std::uint64_t tail;
  std::int64_t drained_at;
  std::uint64_t is_closed;
};

enum class HeapRecordKind : std::uint32_t { kNothing, kFree, kAllocate, kMap, kUnmap };

// A record never wraps, and its size is a multiple of this one's. A free is written before the
// block is freed and an allocation after it is made, so an address's records are in order.
struct HeapRecord {
  std::uint64_t stamp;  // Written last.
  std::uint32_t size;
  HeapRecordKind kind;
  std::int64_t time;
  std::uint64_t address;
};

// It differs on each lap, so nobody has to clear the ring.
constexpr std::uint64_t heap_stamp(std::uint64_t position) { return position ^ kHeapProtocol; }

// Those that a call preserves, as perf numbers them. The program counter follows the stack pointer.
#if defined(__aarch64__)
inline constexpr std::uint64_t kHeapRegisterMask = 0x1fff80000;  // x19 to x30, sp, pc
inline constexpr unsigned kHeapRegisterCount = 14;
inline constexpr unsigned kHeapStackPointer = 12;
#else
inline constexpr std::uint64_t kHeapRegisterMask = 0xf001c2;  // bx, bp, sp, ip, r12 to r15
inline constexpr unsigned kHeapRegisterCount = 8;
inline constexpr unsigned kHeapStackPointer = 2;
#endif

// A thread, inside the one function of ours that the program called.
struct HeapCall {
  std::uint64_t return_address;
  std::uint64_t registers[kHeapRegisterCount];
};

// For kAllocate, kMap and kUnmap. The copy of the stack follows.
struct HeapBlockRecord {
  HeapRecord record;
  std::uint64_t bytes;
  std::uint32_t tid;
  std::uint32_t stack_bytes;
  HeapCall call;
};

// An empty function that each sample calls with its secret name, for a uprobe.
inline constexpr const char* kHeapScriptHook = "opheap_sampled";

}  // namespace oprof
