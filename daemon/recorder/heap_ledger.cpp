#include "daemon/recorder/heap_ledger.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace oprof {

HeapLedger::~HeapLedger() { budget_->charge(-static_cast<std::ptrdiff_t>(charged_)); }

bool HeapLedger::apply(const HeapChange& change) {
  using enum HeapChange::Kind;
  // An address that is given out again has been freed, whether or not we saw that.
  if (change.kind == kAllocate || change.kind == kFree) {
    if (const auto block = blocks_.extract(change.address)) release(block.mapped());
  } else if (change.kind == kMap || change.kind == kUnmap) {
    unmap(change.address, change.address + change.bytes);
  } else {
    ++doubts_;
    peak_is_unsure_ = true;
  }
  const bool fits = !change.stack || hold(change);
  settle_budget();
  return fits;
}

HeapAmount HeapLedger::at_peak(const Site& site) const {
  return site.saved_for == peak_number_ ? site.saved : site.live;
}

void HeapLedger::save(Site& site) const {
  site.saved = at_peak(site);
  site.saved_for = peak_number_;
}

bool HeapLedger::hold(const HeapChange& change) {
  if (budget_->is_spent()) {
    peak_is_unsure_ = true;
    return false;
  }
  if (sites_.size() > 2 * sites_in_use_ + 1024) forget_empty_sites();
  Site& site = sites_[change.stack.get()];
  if (!site.stack) site.stack = change.stack;
  save(site);
  if (site.live.blocks == 0) site.doubts_before = doubts_;
  site.live.bytes += change.bytes;
  site.live.blocks += change.blocks;
  const Block block{&site, {change.bytes, change.blocks}};
  (change.kind == HeapChange::Kind::kMap ? mappings_[change.address] : blocks_[change.address]) =
      block;
  live_bytes_ += change.bytes;
  if (live_bytes_ > peak_bytes_) {
    peak_bytes_ = live_bytes_;
    ++peak_number_;
  }
  return true;
}

void HeapLedger::release(const Block& block) {
  save(*block.site);
  block.site->live.bytes -= block.amount.bytes;
  block.site->live.blocks -= block.amount.blocks;
  live_bytes_ -= block.amount.bytes;
}

// What a mapping has on either side of the range stays, and each piece counts as a block.
void HeapLedger::unmap(std::uint64_t begin, std::uint64_t end) {
  auto next = mappings_.lower_bound(begin);
  if (next != mappings_.begin()) --next;
  while (next != mappings_.end() && next->first < end) {
    const auto [first, block] = *next;
    const std::uint64_t last = first + block.amount.bytes;
    if (last <= begin) {
      ++next;
      continue;
    }
    next = mappings_.erase(next);
    release(block);
    const bool may_split = first >= begin || !budget_->is_spent();
    for (const auto& [from, to] : {std::pair(first, begin), std::pair(end, may_split ? last : 0)}) {
      if (from >= to) continue;
      mappings_[from] = {block.site, {to - from, 1}};
      block.site->live.bytes += to - from;
      ++block.site->live.blocks;
      live_bytes_ += to - from;
    }
  }
}

void HeapLedger::free_all() {
  for (const auto& [address, block] : std::exchange(blocks_, {})) release(block);
  for (const auto& [address, block] : std::exchange(mappings_, {})) release(block);
  forget_empty_sites();
}

void HeapLedger::forget_empty_sites() {
  std::erase_if(sites_, [&](const auto& entry) {
    return entry.second.live.blocks == 0 && at_peak(entry.second).blocks == 0;
  });
  sites_in_use_ = sites_.size();
  settle_budget();
}

void HeapLedger::settle_budget() {
  constexpr std::size_t kNodeBytes = 48;  // What a container adds to an entry, at most.
  const std::size_t bytes = (blocks_.size() + mappings_.size()) * (sizeof(Block) + kNodeBytes) +
                            sites_.size() * (sizeof(Site) + kNodeBytes);
  budget_->charge(static_cast<std::ptrdiff_t>(bytes - std::exchange(charged_, bytes)));
}

void HeapLedger::visit_live(const Visitor& visit) {
  forget_empty_sites();
  for (auto& [key, site] : sites_) {
    if (site.live.blocks != 0) visit(*site.stack, site.live, site.doubts_before != doubts_);
  }
}

void HeapLedger::visit_peak(const Visitor& visit) {
  for (auto& [key, site] : sites_) {
    if (at_peak(site).blocks != 0) visit(*site.stack, at_peak(site), peak_is_unsure_);
  }
}

}  // namespace oprof
