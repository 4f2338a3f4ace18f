#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>

#include "daemon/binaries/address_space.h"
#include "daemon/bpf/sample_hook.h"
#include "daemon/runtimes/capture/script_language.h"

namespace oprof {

// The BPF program that captures script frames at each sample, and the maps that tell it where.
// Calls are safe on any thread, except that one at a time may read descriptions.
class CaptureProgram {
 public:
  struct File {
    bpf::file_key key{};
    bpf::interpreter interpreter{};

    static File of(const struct stat& status, const ParsedBinary& binary,
                   const ScriptLanguage& language, const Interpreter& interpreter);
  };

  explicit CaptureProgram(Bytes code);  // Throws Error.

  // From now on, frames are captured in the processes that are seen to run it.
  void add_file(const File& file) const;
  // For a process that may never be sampled in the file's own code. Can hang.
  void add_process(std::uint32_t pid, const Mapping& mapping, const File& file) const;
  // For another object that includes capture.bpf.h, before it is loaded.
  void share_maps_with(BpfObject& other) const;
  void read_descriptions(const BpfObject::RingVisitor& visit) { object_.read_ring(visit); }

 private:
  BpfObject object_;
  std::shared_ptr<SampleHook> hook_;
};

}  // namespace oprof
