#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "daemon/recorder/heap_ledger.h"
#include "daemon/recorder/sink.h"

namespace oprof {

// The sink that holds each process's live allocations, and writes readings of HEAP_LIVE and
// HEAP_PEAK: when they have changed, and again in each new segment. See LatestLevels.
class LiveHeaps final : public Sink {
 public:
  explicit LiveHeaps(SinkParts parts) : parts_(parts) {}

  bool take(const Sample& sample, const Frames& frames, FinishedSample& finished) override;
  void end_batch(const Batch& batch) override;
  void start(Nanoseconds time) override { started_ = time; }
  void before_cut(Nanoseconds time) override;
  void catalog_replaced() override;

 private:
  // One process's, over all the programs that it runs.
  struct Heap {
    explicit Heap(const std::shared_ptr<HeapLog>& first)
        : ledger(first->budget), process(first->process), log(first), since(first->since) {}

    HeapLedger ledger;
    ProcessPointer process;
    std::shared_ptr<HeapLog> log;        // The one that is being applied, or was last.
    std::shared_ptr<TaskIdentity> task;  // For a reading of nothing.
    bool is_between_logs = false;
    Nanoseconds since = 0;
    Nanoseconds changed_at = 0;
    Nanoseconds peak_at = 0;
    Nanoseconds next_reading = 0;
    bool live_is_due = false;
    bool peak_is_due = false;
  };
  struct StackKey {
    const TaskIdentity* task = nullptr;
    LocationId leaf = 0;
    StackId callers = 0;
    ImageId application = 0;

    bool operator==(const StackKey&) const = default;
  };
  struct StackHash {
    std::size_t operator()(const StackKey& key) const;
  };

  void forget_unused_stacks();
  void apply_logs();
  bool apply(const std::shared_ptr<HeapLog>& log);
  void move_on(Heap& heap, Nanoseconds time);
  void write_live(Heap& heap);
  void write_peak(Heap& heap);
  void count(std::uint32_t event, Nanoseconds time, HeapStack& stack, HeapAmount amount,
             bool unsure);

  SinkParts parts_;
  std::vector<std::shared_ptr<HeapLog>> logs_;  // In the order in which they joined.
  std::unordered_map<const TrackedProcess*, Heap> heaps_;
  std::unordered_map<StackKey, std::shared_ptr<HeapStack>, StackHash> stacks_;
  std::size_t stacks_in_use_ = 0;  // When they were last counted.
  std::uint64_t catalog_ = 1;
  Nanoseconds started_ = 0;  // If sampling did in this slice.
};

}  // namespace oprof
