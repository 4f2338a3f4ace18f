// Turns "this process mapped that file" into images with names and unwind rules.
//
//   Mapping mapping = registry.notice(record);     // as soon as the record leaves its ring
//   registry.dispatch();                           // after each pass over the rings
//   space.map(mapping);                            // later, in time order
//   resolver.resolve(samples);                     // any thread; retry some after ready_fd()
//   registry.intern(their_frames, catalog, ids);
//   registry.prepare_commit(catalog);
//
// Files are opened on threads of its own and parsed in a helper process, so that no call here
// waits for a file system. Times are CLOCK_MONOTONIC.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/images/address_space.h"
#include "daemon/images/frames.h"
#include "libop/model/catalog_stream.h"

namespace oprof {

// Call first in main() of any program that makes an ImageRegistry. The helper is that program
// run again; in it, this never returns.
void run_image_helper_if_asked(int argc, const char* const* argv);

struct ImageSettings {
  std::string keep_directory;                    // DIR/images. Empty to keep no copies.
  std::uint64_t keep_limit = ~std::uint64_t{0};  // For the copies of the last hour's binaries.
  bool keep_unhurried = false;                   // Nobody waits for the copies to be made.
  std::string vmlinux;                           // Empty for /proc/kallsyms.
  // For records made earlier or elsewhere: /proc is not asked, and files are taken by path and
  // checked by build id.
  bool offline = false;
  std::string kernel_build_id;  // Offline: that of the kernel that ran.
  std::uint16_t machine = 0;    // Offline: the recording machine's e_machine, if it is not ours.
  std::function<void(const std::string& line)> log;  // Called from any thread.
};

// An executable mapping, from PERF_RECORD_MMAP2 or a line of /proc/PID/maps. Offline, the
// kernel's own ("[kernel.kallsyms]_text", modules) are welcome too, with pid ~0.
struct MapRecord {
  Nanoseconds time = 0;  // 0 for a line of /proc/PID/maps.
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  std::uint64_t file_offset = 0;
  std::uint32_t device_major = 0;
  std::uint32_t device_minor = 0;
  std::uint64_t inode = 0;
  std::uint64_t generation = 0;
  std::string_view path;      // As the kernel gave it, " (deleted)" included.
  std::string_view build_id;  // Hexadecimal; offline only.
};

// PERF_RECORD_KSYMBOL: a BPF program or a trampoline came or went.
struct KernelSymbolRecord {
  Nanoseconds time = 0;
  std::uint64_t address = 0;
  std::uint32_t length = 0;
  bool bpf = false;
  bool removed = false;
  std::string_view name;
};

class ImageServices;

// The first group of calls may come from any thread; the second from the catalog's thread alone.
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
  void set_vmlinux(const std::string& path);
  void set_keep_limit(std::uint64_t bytes);
  // Before the commit for a dump or a stop: starts a last reading of the JIT maps. Then wait, for
  // a moment at most, until is_idle() says that they are read and the binaries are copied.
  void begin_final();
  [[nodiscard]] bool is_idle() const;
  // CPU time used by helper processes so far, which getrusage() does not show.
  [[nodiscard]] Nanoseconds helper_cpu_time() const;

  // Frames point into images that the AddressSpace keeps alive. Once that is dropped, they stay
  // valid until the next prepare_commit().
  void intern(std::span<const Frames* const> stacks, CatalogStream& catalog,
              std::span<InternedSample> interned);
  // Names the new locations, lets go of unused images, and gives new notices for the slice.
  std::vector<std::string> prepare_commit(CatalogStream& catalog);
  // The next intern() will be into another catalog.
  void catalog_replaced();

  [[nodiscard]] ImageServices& services() const { return *services_; }

 private:
  class Interner;
  std::unique_ptr<ImageServices> services_;
  std::unique_ptr<Interner> interner_;
};

}  // namespace oprof
