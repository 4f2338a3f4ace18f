#include "daemon/sources/waits/wait_totals.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "daemon/sources/waits/stack_lending.h"

namespace oprof {
namespace {

// Hands out a whole number in proportion to shares, so that the parts add up to it.
class Apportioner {
 public:
  Apportioner(std::uint64_t whole, double all_shares) : left_(whole), shares_left_(all_shares) {}

  std::uint64_t take(double share, bool last) {
    const double exact = static_cast<double>(left_) * share / std::max(shares_left_, share);
    const std::uint64_t part =
        last ? left_ : std::min(left_, static_cast<std::uint64_t>(std::llround(exact)));
    left_ -= part;
    shares_left_ -= share;
    return part;
  }

 private:
  std::uint64_t left_;
  double shares_left_;
};

double time_share(const bpf::wait_report& wait) {
  return static_cast<double>(std::max<__u64>(wait.share, 1));
}

// A short wait is seldom chosen, so it stands for many.
double count_share(const bpf::wait_report& wait) {
  return time_share(wait) / static_cast<double>(std::max<__u64>(wait.weight, 1));
}

double byte_share(const bpf::wait_report& wait) {
  return count_share(wait) * static_cast<double>(std::max<__u64>(wait.bytes, 1));
}

constexpr __u64 kLongestUsualEpoch = 3 * kTick;

bool was_held_up(const bpf::wait_total& total) {
  return total.end >= total.begin + kLongestUsualEpoch;
}

WaitSample sample_of(const bpf::wait_total& total) {
  return {.time = static_cast<Nanoseconds>(total.end),
          .samples = total.count,
          .weight = total.weight,
          .longest = total.longest,
          .span = static_cast<Nanoseconds>(total.end - total.begin),
          .bytes = total.bytes};
}

// Examples come at random. In a long epoch, nothing else ties the total to its ticks, and their
// clusters would look like bursts. So each is spread over the time around it, outside the gap.
void spread_around(WaitSample& example, const bpf::wait_total& total, TimeRange gap,
                   std::int64_t examples) {
  constexpr std::int64_t kNeighbours = 20;  // On each side.
  const auto sampled = static_cast<Nanoseconds>(total.end - total.begin) - gap.length();
  const Nanoseconds reach = std::min(kSecond, sampled / examples * kNeighbours);
  TimeRange time{std::max<Nanoseconds>(example.time - reach, total.begin),
                 std::min<Nanoseconds>(example.time + reach, total.end)};
  if (example.time >= gap.end) {
    time.begin = std::max(time.begin, gap.end);
  } else {
    time.end = std::min(time.end, gap.begin);
  }
  example.span = time.length();
  example.span_after = time.end - example.time;
}

// While the ring is full no examples come, and the total goes on growing. Takes that part out of
// it, or the waiting of that time would be put at the times of the other examples.
std::optional<bpf::wait_total> take_unsampled(const std::vector<WaitTotals::Example*>& examples,
                                              bpf::wait_total& total) {
  if (!was_held_up(total) || total.count <= examples.size()) return std::nullopt;
  std::vector<__u64> times = {total.begin, total.end};
  __u64 shares = 0;
  __u64 period = kMillisecond;
  for (const WaitTotals::Example* example : examples) {
    times.push_back(example->wait.end);
    shares += example->wait.share;
    period = std::max(period, example->wait.share);
  }
  std::ranges::sort(times);
  bpf::wait_total part{.weight = total.weight - std::min(total.weight, shares)};
  for (std::size_t at = 1; at < times.size(); ++at) {
    if (times[at] - times[at - 1] <= part.end - part.begin) continue;
    part.begin = times[at - 1];
    part.end = times[at];
  }
  // Less may have got no example by chance.
  if (!was_held_up(part) || part.weight < 10 * period) return std::nullopt;
  const auto share_of = [&](__u64 whole) {
    return Apportioner(whole, static_cast<double>(total.weight))
        .take(static_cast<double>(part.weight), /*last=*/false);
  };
  part.count = std::min<__u64>(share_of(total.count), total.count - examples.size());
  part.bytes = share_of(total.bytes);
  part.longest = std::min(total.longest, part.weight / std::max<__u64>(part.count, 1));
  total.count -= part.count;
  total.bytes -= part.bytes;
  total.weight -= part.weight;
  return part;
}

}  // namespace

std::size_t wait_key_size(EventKind kind) {
  if (kind == EventKind::kSyscallTime) return offsetof(bpf::wait_key, object);
  if (is_io(kind)) return offsetof(bpf::wait_key, waker);
  return kind == EventKind::kOffCpu ? offsetof(bpf::wait_key, frames) : sizeof(bpf::wait_key);
}

std::string WaitTotals::key_bytes(const bpf::wait_key& key) const {
  return {reinterpret_cast<const char*>(&key), wait_key_size(kind_)};
}

void WaitTotals::add_example(Example example) {
  std::string key = key_bytes(example.wait.key);
  examples_.emplace(std::move(key), std::move(example));
}

void WaitTotals::add_total(std::uint32_t epoch, const bpf::wait_key& key,
                           const bpf::wait_total& total, WaitSink& sink) {
  if ((key.cpu & bpf::kSummedForRoom) != 0) {
    bpf::wait_key plain = key;
    plain.cpu &= ~bpf::kSummedForRoom;
    lost_times_ |= was_held_up(total);
    return emitter_.emit(sample_of(total), plain, {}, sink);
  }
  std::vector<Example*> examples;
  const auto [first, last] = examples_.equal_range(key_bytes(key));
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second.epoch == epoch) examples.push_back(&entry->second);
  }
  if (examples.empty()) {
    pool_of(key).borrowers.emplace_back(key, total);
    return;
  }
  offer_to_lend(examples);
  share_out(examples, total, sink);
}

// By chance, as much time gets no example as gets just one (Good and Turing's estimate). So those
// stand for it fairly, which the many of a busy object would not.
void WaitTotals::offer_to_lend(const std::vector<Example*>& examples) {
  const auto is_by_chance = [](const Example* each) {
    return each->wait.share > each->wait.weight;
  };
  const auto by_chance = std::ranges::count_if(examples, is_by_chance);
  if (by_chance > 1) return;
  const Example* lone =
      by_chance == 1 ? *std::ranges::find_if(examples, is_by_chance) : examples[0];
  Pool& pool = pool_of(lone->wait.key);
  (by_chance == 1 ? pool.lenders : pool.first_waits).push_back(lone);
}

WaitTotals::Pool& WaitTotals::pool_of(bpf::wait_key key) {
  key.object = key.cpu = 0;
  return pools_[key_bytes(key)];
}

void WaitTotals::lend_stacks(const Pool& pool, WaitSink& sink) {
  const std::vector<const Example*>& examples =
      pool.lenders.empty() ? pool.first_waits : pool.lenders;
  std::vector<ShortWaits> borrowers;
  std::vector<ShortWaits> lenders;
  borrowers.reserve(pool.borrowers.size());
  lenders.reserve(examples.size());
  for (const auto& [key, total] : pool.borrowers) {
    borrowers.push_back({total.weight, total.weight / std::max<__u64>(total.count, 1)});
  }
  for (const Example* lender : examples)
    lenders.push_back({lender->wait.share, lender->wait.weight});
  const std::vector<std::size_t> chosen =
      lenders.empty() ? std::vector<std::size_t>() : match_lenders(borrowers, lenders);
  std::vector<std::shared_ptr<LabelStack>> stacks(lenders.size());
  for (std::size_t at = 0; at < borrowers.size(); ++at) {
    const auto& [key, total] = pool.borrowers[at];
    WaitSample sample = sample_of(total);
    // An example that lost its stack leaves its share without one.
    if (!chosen.empty() && examples[chosen[at]]->record.size() != kStacklessSize) {
      const Example& lender = *examples[chosen[at]];
      std::shared_ptr<LabelStack>& stack = stacks[chosen[at]];
      if (!stack)
        stack = emitter_.emit_for_label(kBorrowedStackKey, lender.wait, lender.record, sink);
      sample.stack_label = stack;
      // Samples are taken in order of time. This moves it by half a tick at most.
      sample.time = std::max(sample.time, static_cast<Nanoseconds>(lender.wait.end));
    }
    emitter_.emit(std::move(sample), key, {}, sink);
  }
}

void WaitTotals::share_out(const std::vector<Example*>& examples, bpf::wait_total total,
                           WaitSink& sink) {
  TimeRange gap;
  if (const auto unsampled = take_unsampled(examples, total)) {
    const WaitSample sample = sample_of(*unsampled);
    gap = {sample.time - sample.span, sample.time};
    lost_times_ = true;
    emitter_.emit(sample, examples.front()->wait.key, {}, sink);
  }
  double time_shares = 0;
  double count_shares = 0;
  double byte_shares = 0;
  const Example* longest = examples.front();
  for (const Example* example : examples) {
    time_shares += time_share(example->wait);
    count_shares += count_share(example->wait);
    byte_shares += byte_share(example->wait);
    if (example->wait.weight > longest->wait.weight) longest = example;
  }
  // Each example is one real wait at least.
  const std::uint64_t each = total.count >= examples.size() ? 1 : 0;
  Apportioner time(total.weight, time_shares);
  Apportioner count(total.count - each * examples.size(), count_shares);
  Apportioner bytes(total.bytes, byte_shares);
  for (Example* example : examples) {
    const bpf::wait_report& wait = example->wait;
    const bool last = example == examples.back();
    WaitSample sample{.time = static_cast<Nanoseconds>(wait.end),
                      .samples = each + count.take(count_share(wait), last),
                      .weight = time.take(time_share(wait), last),
                      .longest = example == longest ? total.longest : wait.longest,
                      .bytes = bytes.take(byte_share(wait), last),
                      .stack_label = std::move(example->waker)};
    if (was_held_up(total)) spread_around(sample, total, gap, std::ssize(examples));
    emitter_.emit(std::move(sample), wait.key, example->record, sink);
  }
}

void WaitTotals::end_epoch(std::uint32_t epoch, WaitSink& sink) {
  for (const auto& [key, pool] : std::exchange(pools_, {})) lend_stacks(pool, sink);
  std::erase_if(examples_, [&](const auto& entry) { return entry.second.epoch != epoch + 1; });
}

}  // namespace oprof
