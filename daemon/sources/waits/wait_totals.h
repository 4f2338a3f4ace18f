#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "daemon/sources/waits/wait_emitter.h"

namespace oprof {

// The kernel sums short waits by their key, and sends a few as examples with their stacks. This
// shares each sum out among the examples of its epoch.
class WaitTotals {
 public:
  struct Example {
    std::uint32_t epoch;
    bpf::wait_report wait;
    std::vector<std::byte> record;
    std::shared_ptr<LabelStack> waker;
  };

  WaitTotals(EventKind kind, WaitEmitter& emitter) : kind_(kind), emitter_(emitter) {}

  // It is kept until the totals of its epoch come.
  void add_example(Example example);
  // One total of the epoch that is ending. One without an example is kept until that end.
  void add_total(std::uint32_t epoch, const bpf::wait_key& key, const bpf::wait_total& total,
                 WaitSink& sink);
  void end_epoch(std::uint32_t epoch, WaitSink& sink);
  // Whether, since the last call, a full ring has left waits without their times.
  bool take_lost_times() { return std::exchange(lost_times_, false); }

 private:
  // Totals of an epoch that differ only in their object and their CPU.
  struct Pool {
    std::vector<std::pair<bpf::wait_key, bpf::wait_total>> borrowers;
    std::vector<const Example*> lenders;
    std::vector<const Example*> first_waits;  // Of their totals. They lend if no others can.
  };

  [[nodiscard]] std::string key_bytes(const bpf::wait_key& key) const;
  void share_out(const std::vector<Example*>& examples, bpf::wait_total total, WaitSink& sink);
  Pool& pool_of(bpf::wait_key key);
  void offer_to_lend(const std::vector<Example*>& examples);
  void lend_stacks(const Pool& pool, WaitSink& sink);

  EventKind kind_;
  WaitEmitter& emitter_;
  std::unordered_multimap<std::string, Example> examples_;
  std::map<std::string, Pool> pools_;
  bool lost_times_ = false;
};

// The bytes of a wait_key that an event's table uses.
std::size_t wait_key_size(EventKind kind);

}  // namespace oprof
