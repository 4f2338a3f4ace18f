#include "daemon/kernel/kernel_images.h"

#include <limits>
#include <utility>

#include "libop/image/jit_symbols.h"

namespace oprof {
namespace {

constexpr Nanoseconds kOldViewLinger = 30 * kSecond;

bool is_same_part(const CodeImage* a, const CodeImage* b) {
  return a != nullptr && b != nullptr ? a->describe() == b->describe() : a == b;
}

}  // namespace

// Code that the kernel announces as it makes it. One address serves many programs in turn.
class KernelImages::GeneratedCode final : public CodeImage {
 public:
  explicit GeneratedCode(Image description) : description_(std::move(description)) {}

  void notice(const KernelSymbolRecord& record) {
    const std::lock_guard lock(mutex_);
    // A nameless entry marks the place as free, so that a module may take it.
    symbols_.add({record.address, record.length, std::string(record.removed ? "" : record.name),
                  record.time});
  }

  void end_all(Nanoseconds time) {
    const std::lock_guard lock(mutex_);
    symbols_.end_all(time);
  }

  [[nodiscard]] bool changed_after(std::uint64_t address, Nanoseconds time) const {
    const std::lock_guard lock(mutex_);
    const JitSymbol* latest = symbols_.find(address);
    return latest != nullptr && latest->since > time;
  }

  [[nodiscard]] Image describe() const override { return description_; }

  [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t address,
                                                     Nanoseconds time) const override {
    const std::lock_guard lock(mutex_);
    const JitSymbol* symbol = symbols_.find(address, time);
    if (symbol == nullptr || symbol->name.empty() || symbol->since > time) return std::nullopt;
    return NamedCode{symbol->start, symbol->size, symbol->name};
  }

 private:
  const Image description_;
  mutable std::mutex mutex_;
  JitSymbols symbols_;
};

KernelImages::KernelImages(ImageWorkers& workers)
    : workers_(workers),
      nameless_(KernelView::without_names()),
      bpf_(std::make_unique<GeneratedCode>(describe_bpf_image())),
      unannounced_bpf_(std::make_unique<GeneratedCode>(describe_bpf_image())),
      trampolines_(std::make_unique<GeneratedCode>(Image{
          .kind = ImageKind::kModule, .path = "trampolines", .names = NameSource::kKallsyms})),
      source_{.vmlinux = workers.settings().vmlinux,
              .build_id = workers.settings().kernel_build_id} {}

KernelImages::~KernelImages() = default;

const KernelView* KernelImages::view() {
  if (const KernelView* view = current_.load(std::memory_order_acquire)) return view;
  const std::lock_guard lock(mutex_);
  if (current_ == nullptr) start_reading();
  return current_;
}

void KernelImages::start_reading() {
  if (std::exchange(reading_, true)) return;
  const auto give_up = [this] {
    const std::lock_guard lock(mutex_);
    if (current_ == nullptr) current_ = nameless_.get();
    last_true_ = monotonic_now();
    reading_ = false;
  };
  workers_.loader.post({~std::uint64_t{0}, [this] { read(); }, give_up});
}

// /proc/modules is a thousand times cheaper than /proc/kallsyms, and tells whether that changed.
void KernelImages::read() {
  const bool offline = workers_.settings().offline;
  const Nanoseconds began = monotonic_now();
  const auto modules = offline ? std::vector<KernelModule>() : read_loaded_modules();
  std::unique_lock lock(mutex_);
  const bool lacks_some = view_ && !view_->is_complete() && source_.beyond_text;
  if (std::exchange(source_changed_, false) || !view_ || lacks_some ||
      view_->modules() != modules) {
    const KernelSource source = source_;
    lock.unlock();
    std::unique_ptr<KernelView> view = KernelView::read(source, workers_);
    lock.lock();
    const bool knew_modules = view_ && view_->is_complete();
    first_true_ = knew_modules && !offline ? began : 0;
    if (view_) old_views_.push_back({std::move(view_), knew_modules ? last_true_ : 0, began});
    view_ = std::move(view);
  }
  last_true_ = offline ? std::numeric_limits<Nanoseconds>::max() : began;
  current_.store(source_changed_ ? nullptr : view_.get(), std::memory_order_release);
  reading_ = false;
}

// Our own programs are such, and are no reason to read all of /proc/kallsyms.
bool KernelImages::is_unannounced_bpf(std::uint64_t address, Nanoseconds time) {
  // The kernel tells only what is there now, so once that has changed, its last answer must do.
  if (!bpf_->changed_after(address, time)) {
    const std::optional<NamedCode> code = view_->namer()->bpf_program_at(address);
    if (!code) return false;
    unannounced_bpf_->notice({.time = time,
                              .address = code->start,
                              .length = static_cast<std::uint32_t>(code->size),
                              .name = code->name});
  }
  return unannounced_bpf_->function_at(address, time).has_value();
}

CodeImage* KernelImages::image_outside_text(std::uint64_t address, Nanoseconds time) {
  for (GeneratedCode* generated : {bpf_.get(), trampolines_.get()}) {
    if (generated->function_at(address, time)) return generated;
  }
  const std::lock_guard lock(mutex_);
  const bool partial = view_ && !view_->is_complete();
  if (partial && is_unannounced_bpf(address, time)) return unannounced_bpf_.get();
  source_.beyond_text = true;
  // A time in the future is from a replay, and no reading would ever catch up with it.
  if (partial || (time > last_true_ && time <= monotonic_now())) {
    start_reading();
    return nullptr;
  }
  if (!view_) return &unnamed();

  CodeImage* image = view_->other_at(address);
  Nanoseconds known_since = first_true_;
  for (auto old = old_views_.rbegin(); old != old_views_.rend() && time < known_since; ++old) {
    CodeImage* before = old->view->other_at(address);
    // Between two looks, one module may have taken another's place.
    const bool between = time > old->last_true;
    if (between && before != nullptr && image != nullptr && !is_same_part(before, image)) {
      return &unnamed();
    }
    if (before != nullptr || !between) image = before;
    known_since = between ? time : old->last_true;
  }
  return image != nullptr ? image : &view_->kernel();
}

void KernelImages::name(Frames& stack) const {
  for (Frame& frame : stack.frames) {
    if (frame.image == bpf_.get() || frame.image == unannounced_bpf_.get() ||
        frame.image == trampolines_.get()) {
      std::optional<NamedCode> code = frame.image->function_at(frame.address, stack.time);
      stack.name(frame, code ? FrameName::of(std::move(*code)) : FrameName{});
    }
  }
}

void KernelImages::notice(const KernelSymbolRecord& record) {
  (record.bpf ? bpf_ : trampolines_)->notice(record);
}

void KernelImages::on_pause(Nanoseconds time) {
  for (GeneratedCode* generated : {bpf_.get(), unannounced_bpf_.get(), trampolines_.get()}) {
    generated->end_all(time);
  }
  const std::lock_guard lock(mutex_);
  if (!view_ || !view_->is_complete()) return;
  source_changed_ = true;
  current_ = nullptr;
}

void KernelImages::notice_recorded(const MapRecord& record) {
  const std::lock_guard lock(mutex_);
  if (record.path.starts_with("[kernel.")) {
    if (!record.build_id.empty()) source_.build_id = record.build_id;
    source_.anchor = record.path.substr(record.path.find(']') + 1);
    source_.anchor_address = record.file_offset;
  } else {
    source_.modules.push_back({{record.start, record.start + record.length},
                               std::string(record.path),
                               std::string(record.build_id)});
  }
  source_changed_ = true;
  current_ = nullptr;
}

void KernelImages::set_vmlinux(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (path == source_.vmlinux) return;
  source_.vmlinux = path;
  source_changed_ = true;
  current_ = nullptr;
}

void KernelImages::forget_unused() {
  const std::lock_guard lock(mutex_);
  if (current_ == nameless_.get()) start_reading();  // The last try ran out of time.
  while (!old_views_.empty() && monotonic_now() - old_views_.front().replaced > kOldViewLinger) {
    old_views_.pop_front();
  }
}

}  // namespace oprof
