#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/base/error.h"
#include "libop/base/unique_fd.h"

struct bpf_link;
struct bpf_object;
struct bpf_program;
struct ring_buffer;

// Declares NAME_code(), for a NAME.bpf.c that oprof_bpf_programs() has compiled in.
#define OPROF_BPF_CODE(name)                                               \
  extern "C" const std::byte oprof_##name##_begin[], oprof_##name##_end[]; \
  inline Bytes name##_code() { return {oprof_##name##_begin, oprof_##name##_end}; }

namespace oprof {

struct BpfCloser {
  void operator()(bpf_link* link) const;
  void operator()(bpf_object* object) const;
  void operator()(ring_buffer* ring) const;
};
using BpfLink = std::unique_ptr<bpf_link, BpfCloser>;

// Why this build or this process can load no BPF, and so cannot record `what`.
std::optional<Error> bpf_obstacle(const std::string& what);

// Those that are offline too.
std::uint32_t possible_cpu_count();

// One compiled BPF file. Nothing of it is pinned, so the kernel frees it all when we end.
// A program called maybe_* is left out if the kernel lacks its tracepoint.
class BpfObject {
 public:
  // `name` is what it records, for messages. Calls throw Error if the kernel refuses.
  // With `core_types`, its programs use only the structures of KernelOffsets::core_types.
  BpfObject(const std::string& name, Bytes code, bool core_types = false);
  BpfObject(const BpfObject&) = delete;
  BpfObject& operator=(const BpfObject&) = delete;
  ~BpfObject();

  // Before load().
  void resize_map(const char* map, std::uint32_t entries);
  // Its `const volatile` variables.
  void set_constants(Bytes values, const char* section = ".rodata");
  [[nodiscard]] bool will_load(const char* program) const;
  void leave_out(const char* program);
  void load_only(const std::string& prefix);
  void set_attach_type(const char* program, int type);  // One that libbpf may not know.
  void share_map(const char* map, int other_fd);        // It is to be that map of another object's.
  void use_ring(const char* map) { ring_name_ = map; }  // In place of the one called "ring".
  void share_maps(const BpfObject& twin, const char* but_section = nullptr);  // Of the same code.
  void load();

  // The same programs on the same maps, yet to be loaded. Only that section's constants differ.
  [[nodiscard]] std::unique_ptr<BpfObject> with_constants(Bytes values, const char* section) const;
  // For such a copy, in place of load(). From one event to the next, its programs take over from
  // the original's that have a slot called after_NAME, and from the one behind `iterator`, if any.
  void take_over(const bpf_link* iterator);

  [[nodiscard]] int map_fd(const char* map) const;
  [[nodiscard]] int program_fd(const char* program) const;
  void set(const char* map, const void* key, const void* value) const;
  // In a map of programs or of events. -1 empties the slot.
  void set_descriptor(const char* map, std::uint32_t slot, int fd) const;
  // The memory lasts as long as this object.
  template <typename T>
  std::span<T> map_memory(const char* map, std::size_t count) {
    return {static_cast<T*>(map_bytes(map, count * sizeof(T))), count};
  }

  // Takes what waits in its ring, without a system call.
  using RingVisitor = std::function<void(Bytes record)>;
  void read_ring(const RingVisitor& visit);
  [[nodiscard]] int ring_fd() const { return map_fd(ring_name_); }
  // For the visitor: the rest is to wait for the next call.
  void stop_reading() { ring_visitor_ = nullptr; }

  [[nodiscard]] std::vector<BpfLink> attach_all(std::string_view prefix) const;
  // To that raw tracepoint, or else to what its section names.
  [[nodiscard]] BpfLink attach(const char* program, const char* tracepoint = nullptr) const;
  // Once, for a program of the type "syscall". False if that fails.
  [[nodiscard]] bool run(const char* program) const;
  // Null if the function cannot be probed.
  [[nodiscard]] BpfLink attach_kprobe(const char* program, const char* function) const;
  // In every process that maps the file.
  [[nodiscard]] BpfLink attach_uprobe(const char* program, const std::string& path,
                                      const char* function) const;
  // How often the kernel skipped one of the programs, because it was already running on that CPU.
  [[nodiscard]] std::uint64_t missed_runs(std::string_view prefix) const;

  [[nodiscard]] Error failure(std::string_view action, int errnum) const;

 private:
  void check_tracepoints();
  void* map_bytes(const char* map, std::size_t size);
  [[nodiscard]] std::vector<bpf_program*> programs(std::string_view prefix) const;

  std::string name_;
  Bytes code_;
  const char* ring_name_ = "ring";
  UniqueFd core_types_;  // Until it is loaded.
  std::unique_ptr<bpf_object, BpfCloser> object_;
  std::vector<std::span<std::byte>> mappings_;
  std::unique_ptr<ring_buffer, BpfCloser> ring_;
  const RingVisitor* ring_visitor_ = nullptr;  // During read_ring().
};

}  // namespace oprof
