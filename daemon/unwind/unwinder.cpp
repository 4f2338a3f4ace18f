#include "daemon/unwind/unwinder.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "daemon/code/capture.h"
#include "daemon/unwind/walk.h"
#include "libop/base/files.h"
#include "libop/base/prefetch.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

std::size_t longest_kernel_chain() {
  const auto setting = try_read_file("/proc/sys/kernel/perf_event_max_stack");
  return parse_unsigned(trim(setting.value_or(""))).value_or(PERF_MAX_STACK_DEPTH);
}

}  // namespace

// Each frame takes a rule, and then a word of the stack that the rule points at. Neither is likely
// to be in a cache, so a lone walk would spend most of its time waiting for memory. Here many walks
// take each stage in turn, and ask for what their next stage will read.
class Unwinder::Lockstep {
 public:
  explicit Lockstep(ImageServices& services) : services_(services) {}

  void unwind(std::span<Unwinding> batch, bool may_wait) {
    if (walks_.size() < batch.size()) walks_ = std::vector<std::optional<Walk>>(batch.size());
    auto place = walks_.begin();
    spaces_.clear();
    spaces_.reserve(batch.size());
    const std::uint16_t machine = services_.workers.settings().machine;
    for (Unwinding& unwinding : batch) {
      if (unwinding.awaits_names) continue;
      unwinding.frames.names.clear();
      Walk& walk = (place++)->emplace(services_, unwinding, known(*unwinding.space), may_wait);
      if (walk.start(machine, longest_kernel_chain_)) going_.push_back(at_its_site(walk));
    }
    while (!going_.empty()) {
      find_rules();
      auto kept = going_.begin();
      for (const Going& going : going_) {
        if (going.walk->step()) *kept++ = at_its_site(*going.walk);
      }
      going_.erase(kept, going_.end());
    }
    const bool generated = std::ranges::any_of(spaces_, &KnownSpace::has_generated_code);
    for (Unwinding& unwinding : batch) {
      if (generated || unwinding.awaits_names) name(unwinding, may_wait);
      const Capture* capture = unwinding.sample->capture;
      if (capture != nullptr && !capture->script.empty()) name_script(unwinding, may_wait);
    }
  }

 private:
  struct CachedRule {
    std::uint64_t key = 0;
    PlainCall call;
  };
  struct Going {
    Walk* walk = nullptr;
    std::uint64_t key = 0;
    CachedRule* cached = nullptr;  // Null in generated code.
  };

  void name(Unwinding& unwinding, bool may_wait) {
    const RawSample& sample = *unwinding.sample;
    Frames& stack = unwinding.frames;
    processes_.clear();
    bool ready = true;
    if (std::ranges::find(stack.frames, Frame::kByRuntime, &Frame::name) != stack.frames.end()) {
      for (const auto& runtime : services_.runtimes) {
        RuntimeProcess* process = runtime->process_of(sample, *unwinding.space);
        if (process == nullptr) continue;
        ready &= process->is_ready_to_name(sample, stack);
        processes_.push_back(process);
      }
    }
    if (!unwinding.ready && !unwinding.awaits_names) return;
    unwinding.ready = ready || !may_wait;
    unwinding.awaits_names = !unwinding.ready;
    if (!unwinding.ready) return;
    if (sample.in_kernel) services_.kernel.name(stack);
    for (RuntimeProcess* process : processes_) process->name(sample, *unwinding.space, stack);
  }

  void name_script(Unwinding& unwinding, bool may_wait) {
    const RawSample& sample = *unwinding.sample;
    if (!unwinding.ready) return services_.scripts.prepare(sample);
    Locator locator(services_, sample, *unwinding.space, known(*unwinding.space), may_wait);
    unwinding.ready =
        services_.scripts.name(sample, locator.interpreter().frame, unwinding.frames, may_wait);
    unwinding.awaits_names = !unwinding.ready;
  }

  KnownSpace& known(const AddressSpace& space) {
    const auto found = std::ranges::find(spaces_, space.identity(), &KnownSpace::identity);
    return found != spaces_.end() ? *found : spaces_.emplace_back(KnownSpace{space.identity()});
  }

  [[gnu::always_inline]] Going at_its_site(Walk& walk) {
    if (walk.rules() == nullptr) return {&walk};
    const std::uint64_t key = walk.rules()->rule_key(walk.address());
    CachedRule* cached = &cache_[key * 0x9e3779b97f4a7c15ULL >> (64 - kCacheBits)];
    prefetch(cached);
    return {&walk, key, cached};
  }

  void find_rules() {
    for (const Going& going : going_) {
      if (going.cached == nullptr) continue;
      if (going.cached->key == going.key) {
        going.walk->expect(going.cached->call);
      } else {
        going.walk->rules()->rules().prefetch_block(going.walk->address());
        uncached_.push_back(going);
      }
    }
    if (!uncached_.empty()) find_uncached_rules();
  }

  void find_uncached_rules() {
    for (const Going& going : uncached_) {
      going.walk->rules()->rules().prefetch_rows(going.walk->address());
    }
    found_.clear();
    for (const Going& going : uncached_) {
      found_.push_back(&going.walk->rules()->rules().find(going.walk->address()));
      prefetch(found_.back());
    }
    for (std::size_t index = 0; index < uncached_.size(); ++index) {
      const Going& going = uncached_[index];
      const PlainCall call = PlainCall::of(*found_[index], going.walk->cpu());
      going.walk->expect(call);
      // Leaves are too many, and would push the calls out.
      if (going.walk->is_at_call()) *going.cached = {going.key, call};
    }
    uncached_.clear();
  }

  static constexpr unsigned kCacheBits = 14;
  ImageServices& services_;
  const std::size_t longest_kernel_chain_ = longest_kernel_chain();
  std::vector<CachedRule> cache_ = std::vector<CachedRule>(1 << kCacheBits);
  std::vector<KnownSpace> spaces_;
  std::vector<std::optional<Walk>> walks_;
  std::vector<Going> going_;
  std::vector<Going> uncached_;
  std::vector<const Rule*> found_;
  std::vector<RuntimeProcess*> processes_;
};

Unwinder::Unwinder(ImageRegistry& registry)
    : lockstep_(std::make_unique<Lockstep>(registry.services())) {}
Unwinder::~Unwinder() = default;

void Unwinder::unwind(std::span<Unwinding> batch, bool may_wait) {
  lockstep_->unwind(batch, may_wait);
}

}  // namespace oprof
