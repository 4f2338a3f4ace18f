#include "daemon/unwind/resolver.h"

#include <linux/perf_event.h>

#include <vector>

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
class Resolver::Lockstep {
 public:
  explicit Lockstep(ImageServices& services) : services_(services) {}

  void resolve(std::span<Unwinding> batch, bool may_wait) {
    walks_.clear();
    walks_.reserve(batch.size());
    const std::uint16_t machine = services_.workshop.settings().machine;
    for (Unwinding& unwinding : batch) {
      Walk& walk = walks_.emplace_back(services_, unwinding, may_wait);
      if (!walk.start(machine, longest_kernel_chain_)) continue;
      going_.push_back(&walk);
      prepare_step(walk);
    }
    while (!going_.empty()) {
      find_uncached_rules();
      auto kept = going_.begin();
      for (Walk* walk : going_) {
        if (!walk->step()) continue;
        *kept++ = walk;
        prepare_step(*walk);
      }
      going_.erase(kept, going_.end());
    }
  }

  void warm_up() const {
    constexpr std::size_t kPerLine = 64 / sizeof(CachedRule);
    if (!cache_is_used_) return;
    for (std::size_t at = 0; at < cache_.size(); at += kPerLine) prefetch(&cache_[at]);
  }

 private:
  struct CachedRule {
    std::uint64_t key = 0;
    PlainCall call;
  };

  CachedRule& cached(std::uint64_t key) {
    return cache_[key * 0x9e3779b97f4a7c15ULL >> (64 - kCacheBits)];
  }

  [[gnu::always_inline]] void prepare_step(Walk& walk) {
    const Site& site = walk.site();
    if (site.rules == nullptr) return;
    const std::uint64_t key = site.rules->rule_key(site.frame.address);
    if (const CachedRule& known = cached(key); known.key == key) return walk.expect(known.call);
    site.rules->rules().prefetch_block(site.frame.address);
    uncached_.push_back(&walk);
  }

  void find_uncached_rules() {
    for (const Walk* walk : uncached_) {
      walk->site().rules->rules().prefetch_rows(walk->site().frame.address);
    }
    found_.clear();
    cache_is_used_ = true;
    for (const Walk* walk : uncached_) {
      found_.push_back(&walk->site().rules->rules().find(walk->site().frame.address));
      prefetch(found_.back());
    }
    for (std::size_t index = 0; index < uncached_.size(); ++index) {
      Walk& walk = *uncached_[index];
      const CachedRule rule{walk.site().rules->rule_key(walk.site().frame.address),
                            PlainCall::of(*found_[index])};
      walk.expect(rule.call);
      // Leaves are too many, and would push the calls out.
      if (walk.is_at_call()) cached(rule.key) = rule;
    }
    uncached_.clear();
  }

  static constexpr unsigned kCacheBits = 12;
  ImageServices& services_;
  const std::size_t longest_kernel_chain_ = longest_kernel_chain();
  std::vector<CachedRule> cache_ = std::vector<CachedRule>(1 << kCacheBits);
  bool cache_is_used_ = false;
  std::vector<Walk> walks_;
  std::vector<Walk*> going_;
  std::vector<Walk*> uncached_;
  std::vector<const Rule*> found_;
};

Resolver::Resolver(ImageRegistry& registry)
    : lockstep_(std::make_unique<Lockstep>(registry.services())) {}
Resolver::Resolver(Resolver&&) noexcept = default;
Resolver& Resolver::operator=(Resolver&&) noexcept = default;
Resolver::~Resolver() = default;

void Resolver::warm_up() const { lockstep_->warm_up(); }

void Resolver::resolve(std::span<Unwinding> batch, bool may_wait) {
  lockstep_->resolve(batch, may_wait);
}

}  // namespace oprof
