#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/base/error.h"

struct bpf_link;
struct bpf_object;
struct bpf_program;

namespace oprof {

struct BpfCloser {
  void operator()(bpf_link* link) const;
  void operator()(bpf_object* object) const;
};
using BpfLink = std::unique_ptr<bpf_link, BpfCloser>;

// One compiled BPF file. Nothing of it is pinned, so the kernel frees it all when we end.
//
// A program's name says when it is attached: always_* for as long as this lasts, and on_* while
// measuring, as are those maybe_* whose tracepoint this kernel has.
class BpfObject {
 public:
  // Throws, for the event `name`, if the kernel or our privileges fall short.
  BpfObject(std::string name, Bytes code);
  BpfObject(const BpfObject&) = delete;
  BpfObject& operator=(const BpfObject&) = delete;
  ~BpfObject();

  // Before load().
  void resize_map(const char* map, std::uint32_t entries);
  [[nodiscard]] bool will_load(const char* program) const;
  void leave_out(const char* program);
  void load();

  [[nodiscard]] int map_fd(const char* map) const;
  // The memory lasts as long as this object.
  template <typename T>
  std::span<T> map_memory(const char* map, std::size_t count) {
    return {static_cast<T*>(map_bytes(map, count * sizeof(T))), count};
  }

  [[nodiscard]] std::vector<BpfLink> attach_all(std::string_view prefix) const;
  [[nodiscard]] BpfLink attach(const char* program) const;
  // Null if the function cannot be probed.
  [[nodiscard]] BpfLink attach_kprobe(const char* program, const char* function) const;
  // How often the kernel skipped one of the programs, because it was already running on that CPU.
  [[nodiscard]] std::uint64_t missed_runs(std::string_view prefix) const;

  [[nodiscard]] Error failure(std::string_view action, int errnum) const;

 private:
  void check_tracepoints();
  void* map_bytes(const char* map, std::size_t size);
  [[nodiscard]] std::vector<bpf_program*> programs(std::string_view prefix) const;

  std::string name_;
  std::unique_ptr<bpf_object, BpfCloser> object_;
  std::vector<std::span<std::byte>> mappings_;
};

}  // namespace oprof
