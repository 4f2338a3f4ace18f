// Turns "this process mapped that file" into images with names and unwind rules.
//
//   Mapping mapping = registry.notice(record);     // as soon as the record leaves its ring
//   registry.dispatch();                           // after each pass over the rings
//   space.map(mapping);                            // later, in time order
//   unwinder.unwind(samples);                      // any thread; retry some after ready_fd()
//   registry.forget_unused();                      // once their frames have been named
//
// Files are opened on threads of its own and parsed in a helper process, so that no call here
// waits for a file system. Times are CLOCK_MONOTONIC.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "daemon/binaries/address_space.h"
#include "daemon/code/image_settings.h"
#include "daemon/code/map_records.h"
#include "daemon/parser/helper_protocol.h"

struct bpf_link;

namespace oprof {

class BpfObject;
class ImageServices;

// Safe on any thread.
class ImageRegistry {
 public:
  explicit ImageRegistry(ImageSettings settings);
  ImageRegistry(const ImageRegistry&) = delete;
  ImageRegistry& operator=(const ImageRegistry&) = delete;
  ~ImageRegistry();  // Finishes the copies that are under way.

  // Within 100 ms of the event if possible, before ordering: a short process is soon gone.
  Mapping notice(const MapRecord& record);
  void notice(const KernelSymbolRecord& record);
  // The process's last thread ended, or it called exec. In time order.
  void process_ended(std::uint32_t pid);
  // No records come from then until sampling starts again.
  void on_pause(Nanoseconds time);
  // Starts on what was noticed, and enforces time limits. Call it at least once a second
  // while samples wait.
  void dispatch();
  // Readable once a sample that had to wait may be worth another try. What hangs is given up
  // on within about 20 s. Call clear_ready() before trying.
  [[nodiscard]] int ready_fd() const;
  void clear_ready();
  // These two may take some tens of milliseconds, and are as in Scripts.
  bool expect_command(const std::string& command);
  std::shared_ptr<void> follow_scripts(const BpfObject& object, const bpf_link* iterator);
  void set_vmlinux(const std::string& path);
  void set_keep_limit(std::uint64_t bytes);
  // A binary that is read before its first sample then gets its rules too, and is read only once.
  void expect_stacks();
  // Before the commit for a dump or a stop: starts a last reading of the JIT maps. Then wait, for
  // a moment at most, until is_idle() says that they are read and the binaries are copied.
  void begin_final();
  [[nodiscard]] bool is_idle() const;
  // Whether some process's frames can be found or named only while it lives, as a JVM's.
  [[nodiscard]] bool stacks_need_live_process() const;
  // CPU time used by helper processes so far, which getrusage() does not show.
  [[nodiscard]] Nanoseconds helper_cpu_time() const;

  // Frames point into images that the AddressSpace keeps alive. Once that is dropped, they stay
  // valid until this is called.
  void forget_unused();
  // Those that are new, for the slice.
  std::vector<std::string> take_notices();

  [[nodiscard]] ImageServices& services() const { return *services_; }

 private:
  std::unique_ptr<ImageServices> services_;
};

}  // namespace oprof
