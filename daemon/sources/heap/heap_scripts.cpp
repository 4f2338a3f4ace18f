#include "daemon/sources/heap/heap_scripts.h"

#include <cstring>
#include <utility>

#include "daemon/runtimes/capture/script_language.h"
#include "libop/base/own_library.h"
#include "libopheap/protocol.h"

namespace oprof {

namespace bpf {
#include "daemon/sources/heap/bpf/layout.h"
}

OPROF_BPF_CODE(heap_scripts)

HeapScripts::HeapScripts(const SourceConfig& config)
    : object_("the script frames of allocations", heap_scripts_code()) {
  object_.resize_map("scratches", bpf::kHeapScratchesPerCpu * possible_cpu_count());
  object_.load();
  readers_ = config.follow_scripts(object_, nullptr);
  probe_ = object_.attach_uprobe("on_sample", own_library(kHeapLibrary), kHeapScriptHook);
}

void HeapScripts::read_ring() {
  constexpr std::size_t kMostRecentBytes = 16 << 20;
  object_.read_ring([this](Bytes record) {
    if (recent_bytes_ > kMostRecentBytes) old_ = std::exchange(recent_, {});
    if (recent_.empty()) recent_bytes_ = 0;
    recent_[ByteReader(record).read<bpf::heap_capture>().name].assign(record.begin(), record.end());
    recent_bytes_ += record.size() + 2 * sizeof(Captures::value_type);
  });
}

void HeapScripts::forget_old() {
  old_ = std::exchange(recent_, {});
  read_ring();
}

std::unique_ptr<Capture> HeapScripts::take(std::uint64_t name, std::uint64_t stack_pointer) {
  if (!recent_.contains(name)) read_ring();
  auto found = recent_.extract(name);
  if (!found) found = old_.extract(name);
  if (!found) return nullptr;
  std::vector<std::byte>& bytes = found.mapped();
  // The probe lies deeper in the stack than where its copy starts.
  const std::uint64_t deeper =
      stack_pointer - ByteReader(bytes).read<bpf::heap_capture>().stack_pointer;
  bytes.erase(bytes.begin(), bytes.begin() + sizeof(bpf::heap_capture));
  bpf::script_frame frame{};
  for (std::size_t at = offsetof(bpf::script_capture, frames); at + sizeof frame <= bytes.size();
       at += sizeof frame) {
    std::memcpy(&frame, &bytes[at], sizeof frame);
    if (frame.stack_offset == bpf::kSameNativeFrame ||
        frame.stack_offset == bpf::kSomeNativeFrame) {
      continue;
    }
    frame.stack_offset = static_cast<std::int32_t>(frame.stack_offset - deeper);
    std::memcpy(&bytes[at], &frame, sizeof frame);
  }
  return std::make_unique<Capture>(Capture{std::move(bytes)});
}

}  // namespace oprof
