#include "daemon/recorder/live_heaps.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "daemon/recorder/known_stacks.h"

namespace oprof {
namespace {

// A reading states the whole heap, so they get rarer as a process gets older and its heap larger.
constexpr Nanoseconds kReadingsPerLife = 32;
constexpr Nanoseconds kReadingGapPerSite = 50 * kMicrosecond;

std::shared_ptr<HeapStack> keep_heap_stack(const Sample& sample, const Frames& frames) {
  auto stack = std::make_unique<HeapStack>(HeapStack{sample.task, frames});
  const auto hold = [&](CodeImage* image) {
    const auto is_it = [&](const auto& held) { return held.get() == image; };
    if (image == nullptr || std::ranges::any_of(stack->images, is_it)) return;
    if (auto held = image->hold()) stack->images.push_back(std::move(held));
  };
  hold(frames.application);
  for (const Frame& frame : frames.frames) hold(frame.image);
  for (const FrameName& name : frames.names) hold(name.native.image);

  const auto bytes =
      static_cast<std::ptrdiff_t>(2 * sizeof(HeapStack) + frames.frames.size() * sizeof(Frame) +
                                  frames.names.size() * sizeof(FrameName));
  const std::shared_ptr<HeapBudget>& budget = sample.heap->log->budget;
  budget->charge(bytes);
  return {stack.release(), [budget, bytes](const HeapStack* unused) {
            budget->charge(-bytes);
            delete unused;
          }};
}

}  // namespace

std::size_t LiveHeaps::StackHash::operator()(const StackKey& key) const {
  return mix_hash(std::uint64_t{key.leaf} << 32 | key.callers,
                  reinterpret_cast<std::uintptr_t>(key.task));
}

bool LiveHeaps::take(const Sample& sample, const Frames& frames, FinishedSample& finished) {
  if (!sample.heap) return false;
  HeapChange& change = sample.heap->change;
  HeapLog& log = *sample.heap->log;
  finished.samples = change.blocks;
  if (log.budget->is_spent()) {
    ++log.unheld;
    return false;
  }
  if (stacks_.size() > 2 * stacks_in_use_ + 4096) forget_unused_stacks();
  const auto [leaf, callers, application] = finished.stack;
  std::shared_ptr<HeapStack>& stack = stacks_[{sample.task.get(), leaf, callers, application}];
  if (!stack) {
    stack = keep_heap_stack(sample, frames);
    stack->interned = finished.stack;
    stack->catalog = catalog_;
  }
  change.stack = stack;
  if (log.known_stacks) {
    const HeapDetail& taken = *sample.heap;
    log.known_stacks->learn(
        {taken.tid, taken.stack_pointer, taken.program_counter, sample.raw.stack},
        change.ring_position, stack);
  }
  return false;
}

void LiveHeaps::forget_unused_stacks() {
  std::erase_if(stacks_, [](const auto& entry) { return entry.second.use_count() == 1; });
  stacks_in_use_ = stacks_.size();
}

void LiveHeaps::end_batch(const Batch& batch) {
  logs_.insert(logs_.end(), batch.heap_logs.begin(), batch.heap_logs.end());
  for (const auto& log : logs_) {
    if (log->since > batch.time.end) continue;  // Its fork may not have been read yet.
    const ProcessPointer process = log->process ? log->process : parts_.tasks.process(log->pid);
    log->is_over = log->is_over || !process || process->live_threads == 0 || !log->is_of(*process);
  }
  apply_logs();
  for (auto& [process, heap] : heaps_) {
    if (heap.log->changes.empty()) move_on(heap, batch.time.end);
  }
}

void LiveHeaps::apply_logs() {
  std::erase_if(logs_, [&](const auto& log) { return apply(log); });
  for (auto entry = heaps_.begin(); entry != heaps_.end();) {
    Heap& heap = entry->second;
    const auto is_its = [&](const auto& log) { return log->process == heap.process; };
    if (heap.is_between_logs && heap.process->live_threads == 0 &&
        std::ranges::none_of(logs_, is_its)) {
      write_live(heap);
      write_peak(heap);
      entry = heaps_.erase(entry);
    } else {
      ++entry;
    }
  }
}

// As far as the stacks have come. True once it is done with.
bool LiveHeaps::apply(const std::shared_ptr<HeapLog>& log) {
  if (!log->process) {
    while (!log->changes.empty() && !log->changes.front().awaits_stack) log->changes.pop_front();
    return log->is_closed && log->changes.empty();
  }
  Heap& heap = heaps_.try_emplace(log->process.get(), log).first->second;
  if (heap.log != log) {
    if (!std::exchange(heap.is_between_logs, false)) return false;
    heap.ledger.free_all();
    heap.log = log;
  }
  for (; !log->changes.empty() && !log->changes.front().awaits_stack; log->changes.pop_front()) {
    const HeapChange& change = log->changes.front();
    move_on(heap, change.time);
    if (change.has_known_stack) {
      count(log->allocated_event, change.time, *change.stack, {change.bytes, change.blocks},
            /*unsure=*/false);
    }
    const std::uint64_t peak = heap.ledger.peak_number();
    if (!heap.ledger.apply(change)) ++log->unheld;
    if (change.stack && (!heap.task || heap.task->tid != heap.task->pid)) {
      heap.task = change.stack->task;
    }
    heap.changed_at = std::max(heap.changed_at, change.time);
    heap.live_is_due = true;
    if (heap.ledger.peak_number() != peak) heap.peak_at = heap.changed_at;
    heap.peak_is_due |=
        heap.ledger.peak_number() != peak || change.kind == HeapChange::Kind::kDoubt;
  }
  if (!log->is_closed || !log->changes.empty()) return false;
  log->ring.reset();
  log->known_stacks.reset();
  heap.is_between_logs = true;
  if (!log->is_of(*heap.process)) {
    move_on(heap, heap.process->program_since);
    heap.ledger.free_all();
    heap.changed_at = std::max(heap.changed_at, heap.process->program_since);
    heap.live_is_due = true;
  }
  return true;
}

// Two readings in one tick would be summed, so a tick's is written only once it has passed.
void LiveHeaps::move_on(Heap& heap, Nanoseconds time) {
  if (!heap.live_is_due || time < heap.next_reading ||
      parts_.counts.tick_of(time) <= parts_.counts.tick_of(heap.changed_at)) {
    return;
  }
  write_live(heap);
  heap.changed_at = time;
  heap.next_reading =
      time + std::max((time - heap.since) / kReadingsPerLife,
                      static_cast<Nanoseconds>(heap.ledger.site_count()) * kReadingGapPerSite);
}

void LiveHeaps::count(std::uint32_t event, Nanoseconds time, HeapStack& stack, HeapAmount amount,
                      bool unsure) {
  if (std::exchange(stack.catalog, catalog_) != catalog_) {
    const Frames* frames = &stack.frames;
    parts_.interner.intern({&frames, 1}, parts_.catalog, {&stack.interned, 1});
  }
  parts_.counts.add({.time = time,
                     .event = event,
                     .task = stack.task.get(),
                     .stack = stack.interned,
                     .labels = unsure ? parts_.catalog.label({{kUnsureKey}}) : kNoLabel,
                     .samples = amount.blocks,
                     .weight = amount.bytes});
}

void LiveHeaps::write_live(Heap& heap) {
  if (!std::exchange(heap.live_is_due, false) || !heap.task) return;
  bool is_empty = true;
  heap.ledger.visit_live([&](HeapStack& stack, HeapAmount amount, bool unsure) {
    is_empty = false;
    count(heap.log->live_event, heap.changed_at, stack, amount, unsure);
  });
  if (!is_empty) return;
  parts_.counts.add(
      {.time = heap.changed_at, .event = heap.log->live_event, .task = heap.task.get()});
}

void LiveHeaps::write_peak(Heap& heap) {
  if (!std::exchange(heap.peak_is_due, false)) return;
  heap.ledger.visit_peak(
      std::bind_front(&LiveHeaps::count, this, heap.log->peak_event, heap.peak_at));
}

void LiveHeaps::before_cut(Nanoseconds) {
  apply_logs();  // By now it is known who ended during a pause.
  const Nanoseconds started = std::exchange(started_, 0);
  for (auto& [process, heap] : heaps_) {
    // Until its process joins again, it would seem to have kept all that it freed meanwhile.
    if (started != 0 && heap.is_between_logs && heap.changed_at < started) {
      heap.ledger.apply({.kind = HeapChange::Kind::kDoubt});
      heap.changed_at = started;
      heap.live_is_due = true;
    }
    write_live(heap);
    write_peak(heap);
  }
  forget_unused_stacks();
}

void LiveHeaps::catalog_replaced() {
  ++catalog_;
  stacks_.clear();
  for (auto& [process, heap] : heaps_) {
    // Of a process that has left the recording, the heap is no longer known.
    heap.live_is_due = heap.peak_is_due = !heap.is_between_logs;
    heap.next_reading = 0;
  }
}

}  // namespace oprof
