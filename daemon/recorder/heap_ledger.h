#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "daemon/code/frames.h"
#include "daemon/recorder/heap_log.h"

namespace oprof {

// Who allocated. It outlasts segments, so it keeps what is needed to enter a later catalog.
struct HeapStack {
  std::shared_ptr<TaskIdentity> task;
  Frames frames;
  std::vector<std::shared_ptr<CodeImage>> images;  // Those of the frames.
  InternedSample interned;
  std::uint64_t catalog = 0;  // Which one that is in.
};

struct HeapAmount {
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 0;
};

// The live blocks of one process, their sums by stack, and those sums at its highest point.
class HeapLedger {
 public:
  using Visitor = std::function<void(HeapStack&, HeapAmount, bool unsure)>;

  explicit HeapLedger(std::shared_ptr<HeapBudget> budget) : budget_(std::move(budget)) {}
  HeapLedger(const HeapLedger&) = delete;
  HeapLedger& operator=(const HeapLedger&) = delete;
  ~HeapLedger();

  // False for an allocation that the budget has no room for.
  bool apply(const HeapChange& change);
  // As exec does. The peak stays.
  void free_all();

  void visit_live(const Visitor& visit);
  void visit_peak(const Visitor& visit);
  [[nodiscard]] std::uint64_t peak_number() const { return peak_number_; }  // Rises with the peak.
  [[nodiscard]] std::size_t site_count() const { return sites_.size(); }

 private:
  // Copying every sum at each new peak would be quadratic. So a site saves its own, when it first
  // changes after one.
  struct Site {
    std::shared_ptr<HeapStack> stack;
    HeapAmount live;
    HeapAmount saved;
    std::uint64_t saved_for = 0;      // A peak's number.
    std::uint64_t doubts_before = 0;  // When it was last empty.
  };
  struct Block {
    Site* site = nullptr;
    HeapAmount amount;
  };

  [[nodiscard]] HeapAmount at_peak(const Site& site) const;
  void save(Site& site) const;
  bool hold(const HeapChange& change);
  void release(const Block& block);
  void unmap(std::uint64_t begin, std::uint64_t end);
  void forget_empty_sites();
  void settle_budget();

  std::shared_ptr<HeapBudget> budget_;
  std::size_t charged_ = 0;
  std::unordered_map<const HeapStack*, Site> sites_;
  std::size_t sites_in_use_ = 0;  // When they were last counted.
  std::unordered_map<std::uint64_t, Block> blocks_;
  std::map<std::uint64_t, Block> mappings_;
  std::uint64_t live_bytes_ = 0;
  std::uint64_t peak_bytes_ = 0;
  std::uint64_t peak_number_ = 0;
  std::uint64_t doubts_ = 0;
  bool peak_is_unsure_ = false;
};

}  // namespace oprof
