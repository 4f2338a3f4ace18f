#include "daemon/unwind/resolver.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "daemon/unwind/locator.h"
#include "daemon/unwind/step.h"
#include "libop/base/files.h"
#include "libop/base/id_index.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

using Chain = std::span<const std::uint64_t>;

// The addresses that follow that marker in a call chain.
Chain chain_part(Chain chain, std::uint64_t context) {
  const auto marker = std::ranges::find(chain, context);
  if (marker == chain.end()) return {};
  const auto is_marker = [](std::uint64_t entry) {
    return entry >= static_cast<std::uint64_t>(PERF_CONTEXT_MAX);
  };
  return {marker + 1, std::find_if(marker + 1, chain.end(), is_marker)};
}

std::size_t longest_kernel_chain() {
  const auto setting = try_read_file("/proc/sys/kernel/perf_event_max_stack");
  return parse_unsigned(trim(setting.value_or(""))).value_or(PERF_MAX_STACK_DEPTH);
}

}  // namespace

class Resolver::Walk {
 public:
  explicit Walk(ImageServices& services) : services_(services) {}

  bool resolve(const RawSample& sample, const AddressSpace& space, Frames& out, bool may_wait) {
    Locator locator(services_, sample, space, may_wait);
    Context context{sample, space, locator, out.frames};
    out.frames.clear();
    out.time = sample.time;
    out.application = locator.application();
    if (sample.stack_depth == 0) {
      add_leaf(context);
      out.end = StackEnd::kNotRecorded;
    } else {
      out.end = walk(context);
      if (out.frames.size() > sample.stack_depth) {
        out.frames.resize(sample.stack_depth);
        out.end = StackEnd::kDepthLimit;
      }
    }
    return !locator.must_wait();
  }

 private:
  struct Context {
    const RawSample& sample;
    const AddressSpace& space;
    Locator& locator;
    std::vector<Frame>& frames;
  };
  struct CachedRule {
    std::uint64_t digest = 0;
    std::uint64_t address = 0;
    const Rule* rule = nullptr;
  };

  static void add_leaf(const Context& at) {
    at.frames.push_back(at.sample.in_kernel
                            ? at.locator.in_kernel(at.sample.ip)
                            : at.locator.in_process(at.sample.ip, Loaded::kNames).frame);
  }

  StackEnd walk(const Context& at) {
    const RawSample& sample = at.sample;
    if (sample.in_kernel) {
      add_leaf(at);
      const Chain chain = chain_part(sample.callchain, PERF_CONTEXT_KERNEL);
      for (std::size_t index = 1; index < chain.size(); ++index) {
        at.frames.push_back(at.locator.in_kernel(chain[index] - 1));
      }
      if (chain.size() >= longest_kernel_chain_) return StackEnd::kKernelFrames;
      if (sample.kernel_thread) return StackEnd::kWhole;
    }
    if (load_sampled_registers(sample, services_.workshop.settings().machine, state_)) {
      return unwind(at);
    }
    return follow_user_chain(at);
  }

  // The kernel's own walk of frame pointers, which is all that `perf record -g` has.
  static StackEnd follow_user_chain(const Context& at) {
    const Chain chain = chain_part(at.sample.callchain, PERF_CONTEXT_USER);
    if (!at.sample.in_kernel) add_leaf(at);
    if (chain.empty()) return StackEnd::kNoUserState;
    for (std::size_t index = at.sample.in_kernel ? 0 : 1; index < chain.size(); ++index) {
      const Site site = at.locator.in_process(chain[index] - (index == 0 ? 0 : 1), Loaded::kRules);
      if (site.frame.image == nullptr) break;
      at.frames.push_back(site.frame);
      if (site.rules != nullptr &&
          site.rules->rules().find(site.frame.address).kind == Rule::Kind::kOutermost) {
        return StackEnd::kWhole;
      }
    }
    return StackEnd::kNoRule;
  }

  StackEnd unwind(const Context& at) {
    const Architecture& cpu = *state_.cpu;
    const StackCopy stack{at.sample.stack, state_.registers.get(cpu.stack_pointer).value_or(0),
                          cpu.word_size};
    Site site = at.locator.in_process(state_.pc, Loaded::kRules);
    if (!at.sample.in_kernel) {
      // A precise event reports an instruction a little before the one that the registers are at.
      const Frame leaf = at.locator.in_process(at.sample.ip, Loaded::kRules).frame;
      at.frames.push_back(leaf);
      if (site.frame.image == nullptr) return StackEnd::kNoRule;
    } else if (site.frame.image == nullptr) {
      return StackEnd::kNoUserState;  // During exec, the registers are the old program's.
    } else {
      at.frames.push_back(site.frame);
    }

    while (at.frames.size() <= at.sample.stack_depth) {
      if (const std::optional<StackEnd> end = step(at, stack, site)) return *end;
    }
    return StackEnd::kDepthLimit;
  }

  // Adds the caller of `site`, and moves to it.
  std::optional<StackEnd> step(const Context& at, const StackCopy& stack, Site& site) {
    if (site.rules == nullptr && !site.generated) return StackEnd::kImageUnread;
    const Rule& rule = rule_at(site);
    const bool guess = rule.kind == Rule::Kind::kUnknown;
    const bool returned_to = !state_.interrupted;
    // These were returned to but made no call, so the byte before them is not theirs.
    if (returned_to &&
        (rule.kind == Rule::Kind::kFiberRoot || rule.kind == Rule::Kind::kSignalContext ||
         rule.kind == Rule::Kind::kInterrupted)) {
      ++at.frames.back().address;
    }
    // Go keeps a frame pointer in every frame, and zero in a goroutine's first.
    if (returned_to && site.rules != nullptr && site.rules->facts().is_go != 0 &&
        state_.registers.get(state_.cpu->frame_pointer) == 0U && guess) {
      return StackEnd::kWhole;
    }
    const std::optional<StackEnd> end =
        guess ? step_by_frame_pointer(stack, state_) : step_by_rule(rule, stack, state_);
    if (end) return end;

    // A signed return address has its signature in the bits that no address uses.
    if (state_.cpu->has_link_register) {
      state_.pc &= ~std::uint64_t{0} >> std::countl_zero(at.space.highest_address() | 1);
    }
    site = at.locator.in_process(state_.pc - (state_.interrupted ? 0 : 1), Loaded::kRules);
    if (site.frame.image == nullptr) return guess ? StackEnd::kNoRule : StackEnd::kBadFrame;
    at.frames.push_back(site.frame);
    return std::nullopt;
  }

  const Rule& rule_at(const Site& site) {
    static constexpr Rule kNoRule;
    if (site.rules == nullptr) return kNoRule;
    const std::uint64_t address = site.frame.address;
    const std::uint64_t digest = site.rules->serial();
    CachedRule& cached = cache_[mix_hash(address, digest) >> (64 - kCacheBits)];
    if (cached.digest != digest || cached.address != address) {
      cached = {digest, address, &site.rules->rules().find(address)};
    }
    return *cached.rule;
  }

  static constexpr unsigned kCacheBits = 13;
  ImageServices& services_;
  const std::size_t longest_kernel_chain_ = longest_kernel_chain();
  std::vector<CachedRule> cache_ = std::vector<CachedRule>(1 << kCacheBits);
  FrameState state_;
};

Resolver::Resolver(ImageRegistry& registry) : walk_(std::make_unique<Walk>(registry.services())) {}
Resolver::Resolver(Resolver&&) noexcept = default;
Resolver& Resolver::operator=(Resolver&&) noexcept = default;
Resolver::~Resolver() = default;

bool Resolver::resolve(const RawSample& sample, const AddressSpace& space, Frames& frames) {
  return walk_->resolve(sample, space, frames, /*may_wait=*/true);
}

void Resolver::resolve_now(const RawSample& sample, const AddressSpace& space, Frames& frames) {
  walk_->resolve(sample, space, frames, /*may_wait=*/false);
}

}  // namespace oprof
