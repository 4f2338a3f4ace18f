#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "daemon/code/frames.h"
#include "daemon/code/image_workers.h"
#include "daemon/code/map_records.h"
#include "daemon/kernel/kernel_view.h"

namespace oprof {

// Which image holds a kernel address, as modules and BPF programs come and go. Safe on any thread.
class KernelImages {
 public:
  explicit KernelImages(ImageWorkers& workers);
  ~KernelImages();

  // Null until the first has been read, which this starts. It lasts for several seconds after
  // it has been replaced.
  const KernelView* view();
  // For an address outside the view's own text. Null if the sample must wait.
  CodeImage* image_outside_text(std::uint64_t address, Nanoseconds time);
  // Names the frames that lie in BPF programs and trampolines.
  void name(Frames& stack) const;
  [[nodiscard]] CodeImage& unnamed() const { return nameless_->kernel(); }

  void notice(const KernelSymbolRecord& record);
  // Nothing is announced for a while, and one program may take another's place unseen.
  void on_pause(Nanoseconds time);
  // The kernel's and its modules' mappings in a recording from elsewhere.
  void notice_recorded(const MapRecord& record);
  void set_vmlinux(const std::string& path);
  void forget_unused();

 private:
  class GeneratedCode;
  struct OldView {
    std::unique_ptr<KernelView> view;
    Nanoseconds last_true = 0;
    Nanoseconds replaced = 0;
  };

  void start_reading();
  void read();
  bool is_unannounced_bpf(std::uint64_t address, Nanoseconds time);

  ImageWorkers& workers_;
  const std::unique_ptr<KernelView> nameless_;
  const std::unique_ptr<GeneratedCode> bpf_;
  const std::unique_ptr<GeneratedCode> unannounced_bpf_;
  const std::unique_ptr<GeneratedCode> trampolines_;
  std::atomic<const KernelView*> current_ = nullptr;

  std::mutex mutex_;
  KernelSource source_;
  bool source_changed_ = false;
  bool reading_ = false;
  std::unique_ptr<KernelView> view_;
  Nanoseconds first_true_ = 0;  // The modules were as in `view_` from then
  Nanoseconds last_true_ = 0;   // until then.
  std::deque<OldView> old_views_;
};

}  // namespace oprof
