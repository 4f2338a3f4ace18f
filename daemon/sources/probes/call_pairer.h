// Makes samples of the BPF program's records: one for each hit, and one for each call once it is
// over. Calls are paired by their place on the stack, so that one that is left by an exception or
// longjmp takes no other's return.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "daemon/recorder/batch.h"
#include "daemon/sources/probes/probe_records.h"

namespace oprof {

// What a cookie's `function` stands for.
struct PairedFunction {
  std::uint32_t event = 0;
  const ProbedFunction* function = nullptr;
  bool in_kernel = false;
  // Where in their pages the callers' probes lie that tell the end of a call that has jumped away.
  std::vector<std::uint16_t> watched_returns;
};

class CallPairer {
 public:
  struct Depths {
    std::uint32_t of_all = 0;  // 0 for a call's caller alone.
    std::uint32_t of_long_calls = 0;
  };

  // By a cookie's `function` and `reader`. What they point to must outlive this.
  CallPairer(std::vector<PairedFunction> functions, std::vector<const ProbeValues*> values,
             Depths depths)
      : functions_(std::move(functions)), values_(std::move(values)), depths_(depths) {}

  // Returns its time.
  Nanoseconds add(Bytes record, Batch& batch);
  // Counts the calls that go on, up to that time.
  void end_all(Nanoseconds time, Batch& batch);

 private:
  struct OpenCall {
    Sample sample;
    bpf::probe_head start;
    Nanoseconds last_seen = 0;
    Nanoseconds jumped = 0;  // If it has, and no probe waits where it will return to.
    Nanoseconds in_callees = 0;
    bool is_recursive = false;
  };
  struct OpenStack {
    std::vector<OpenCall> calls;           // Outermost first.
    std::vector<std::uint16_t> functions;  // Theirs, each once.
  };
  using StackKey = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>;  // As in call_place.

  Sample sample_of(const bpf::probe_head& head, Bytes record, std::uint64_t caller, Batch& batch);
  void start_call(OpenStack& stack, const bpf::probe_head& head, Bytes record, Batch& batch);
  // The innermost. `end` is 0 if it was not seen, and `result` is null unless it returned.
  void end_call(OpenStack& stack, Nanoseconds end, const bpf::probe_head* result, Batch& batch);
  void end_task(const bpf::probe_head& head, Batch& batch);

  std::vector<PairedFunction> functions_;
  std::vector<const ProbeValues*> values_;
  Depths depths_;
  std::map<StackKey, OpenStack> stacks_;
  bpf::probe_values read_{};  // Of the record at hand.
  std::size_t held_bytes_ = 0;
};

}  // namespace oprof
