#include "libop/cfi/code_scanner.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "libop/cfi/clone_code.h"
#include "libop/cfi/frame_shape.h"

namespace oprof {
namespace {

using Flow = ScannedInstruction::Flow;

struct Path {
  std::uint64_t address = 0;
  FrameShape shape;
  bool falls_through = false;  // From the instruction before.
};

std::uint64_t target_of(const ScannedInstruction& step, std::uint64_t address) {
  return address + static_cast<std::uint64_t>(step.target.value_or(0));
}

// Whether a function starts here, going by its first instructions: code in the middle of one would
// pop what it never pushed, or make a call with the stack out of alignment.
bool starts_like_function(const CodeBlock& code, std::uint64_t start, const Architecture& cpu,
                          bool trust_alignment) {
  constexpr int kMostInstructions = 64;
  Path path{start, FrameShape(cpu)};
  std::optional<Path> first_branch;
  for (int count = 0; count < kMostInstructions && path.shape.depth() >= 0; ++count) {
    const std::optional<ScannedInstruction> step = code.decode(path.address, cpu);
    if (!step || step->restores_link_register) break;
    if (step->saves_link_register) return true;
    if (step->flow == Flow::kReturn) return path.shape.depth() == 0;
    if (step->flow == Flow::kCall) return trust_alignment && path.shape.is_aligned();
    if (step->flow == Flow::kBranch && !first_branch) {
      first_branch = {target_of(*step, path.address), path.shape};
    }
    if (step->runs_on()) {
      path = {path.address + step->length, path.shape.after(*step)};
    } else if (first_branch && path.shape.depth() > 0) {
      path = *std::exchange(first_branch, std::nullopt);
    } else {
      break;
    }
  }
  return false;
}

// Those that are called from `offsets` in the block. Bytes that only look like a call seldom point
// at an aligned address in the same block.
std::vector<std::uint64_t> likely_callees(const CodeBlock& code, AddressRange offsets,
                                          const Architecture& cpu) {
  std::vector<std::uint64_t> callees;
  const std::size_t stride = cpu.has_link_register ? 4 : 1;
  const std::size_t end = std::min<std::uint64_t>(offsets.end, code.bytes.size());
  for (std::size_t at = offsets.start; at < end; at += stride) {
    if (!cpu.has_link_register && code.bytes[at] != std::byte{0xe8}) continue;
    const auto step = decode_instruction(code.bytes.subspan(at), cpu);
    if (!step || step->flow != Flow::kCall || !step->target) continue;
    const std::uint64_t target = target_of(*step, code.address + at);
    if (code.range().holds(target) && (cpu.has_link_register || target % 16 == 0)) {
      callees.push_back(target);
    }
  }
  return callees;
}

// 1 if the function has set up a frame pointer by its first call, -1 if not, and else 0.
int frame_pointer_vote(const CodeBlock& code, std::uint64_t entry, const Architecture& cpu) {
  constexpr int kMostInstructions = 64;
  Path path{entry, FrameShape(cpu)};
  for (int count = 0; count < kMostInstructions; ++count) {
    const std::optional<ScannedInstruction> step = code.decode(path.address, cpu);
    if (path.shape.is_chained()) return 1;
    if (step && step->flow == Flow::kCall) return -1;
    if (!step || !step->runs_on()) break;
    path = {path.address + step->length, path.shape.after(*step)};
  }
  return 0;
}

// Where few functions keep a frame pointer, following it would skip the others.
Rule rule_of_unreached_code(bool mostly_chained) {
  return {.kind = mostly_chained ? Rule::Kind::kUnknown : Rule::Kind::kUnusable};
}

class FunctionScanner {
 public:
  FunctionScanner(const CodeBlock& code, const Architecture& cpu, std::size_t& budget)
      : code_(code),
        cpu_(cpu),
        budget_(budget),
        done_(code.bytes.size()),
        entry_(done_),
        returning_(done_) {}

  std::vector<RuleRow> scan(const std::vector<std::uint64_t>& entries) {
    add_call_targets();
    for (const std::uint64_t entry : entries) add_entry(entry);
    // They are taken from the back, and a routine must come before a label in it.
    std::ranges::sort(entries_, std::greater());
    scan_entries();
    add_prologues();
    scan_entries();
    try_what_is_left();
    for (const AddressRange& code : contradicted_) {
      if (!is_done(code.start)) add_run(code, {.kind = Rule::Kind::kUnusable});
    }
    return rows();
  }

 private:
  struct Visit {
    FrameShape shape;
    Rule rule;
    std::uint8_t length = 0;
  };
  struct Run {
    std::uint64_t end = 0;
    Rule rule;
  };
  using Visits = std::map<std::uint64_t, Visit>;
  // What is found by following the code from one place.
  struct Trace {
    Visits visits;
    std::vector<Path> paths;
    std::vector<Path> after_calls;
    std::vector<Path> indirect_jumps;
    std::vector<std::uint64_t> callees;
    std::optional<std::int64_t> call_number;
    std::optional<CloneCode> clone;
    bool is_trial = false;
    bool returns = false;
    bool confirmed = false;  // Something in it would not fit another shape at its start.
  };

  [[nodiscard]] bool is_done(std::uint64_t address) const { return done_[address - code_.address]; }
  // Of an address that is done.
  [[nodiscard]] const Run& run_at(std::uint64_t address) const {
    return std::prev(runs_.upper_bound(address))->second;
  }
  [[nodiscard]] bool is_entry(std::uint64_t address) const {
    return code_.range().holds(address) && entry_[address - code_.address];
  }

  [[nodiscard]] bool is_returning(std::uint64_t address) const {
    return code_.range().holds(address) && returning_[address - code_.address];
  }

  void add_entry(std::uint64_t address) {
    if (!code_.range().holds(address) || is_entry(address)) return;
    entry_[address - code_.address] = true;
    entries_.push_back(address);
  }

  // Knowing them first keeps a call that never returns from running on into the next function.
  void add_call_targets() {
    for (const std::uint64_t callee : likely_callees(code_, {0, budget_ * 4}, cpu_))
      add_entry(callee);
  }

  // PUSH BP, MOV BP,SP starts from the same shape as an entry, even within a function.
  void add_prologues() {
    if (cpu_.has_link_register) return;
    const std::string_view prologue = cpu_.word_size == 8 ? "\x55\x48\x89\xe5" : "\x55\x89\xe5";
    const std::string_view text = text_of(code_.bytes);
    for (auto at = text.find(prologue); at != text.npos; at = text.find(prologue, at + 1)) {
      if (!done_[at]) add_entry(code_.address + at);
    }
  }

  void scan_entries() {
    while (!entries_.empty() && budget_ > 0) {
      const std::uint64_t entry = entries_.back();
      entries_.pop_back();
      keep_trace(follow({entry, FrameShape(cpu_)}, /*is_trial=*/false));
    }
  }

  // Nothing leads to a stripped function that is called through a pointer or from another block,
  // nor to the cases of a jump table. So each stretch that is left is tried as the one and as the
  // other, and counts only if its code confirms that.
  void try_what_is_left() {
    const std::size_t spared = budget_ - std::min(budget_, 4 * code_.bytes.size());
    for (std::uint64_t address = code_.address; budget_ > spared;) {
      address = next_unreached(address);
      if (!code_.range().holds(address)) return;
      const auto jump = indirect_jumps_.lower_bound(address);
      if (try_from({address, FrameShape(cpu_)}) ||
          (jump != indirect_jumps_.begin() && try_from({address, std::prev(jump)->second}))) {
        keep_trace(/*consistent=*/true);
        scan_entries();
      }
      address = end_of_run(address);
    }
  }

  bool try_from(const Path& start) { return follow(start, /*is_trial=*/true) && trace_.confirmed; }

  [[nodiscard]] std::uint64_t next_unreached(std::uint64_t address) const {
    while (code_.range().holds(address)) {
      const std::uint64_t next = is_done(address)
                                     ? std::max(run_at(address).end, address + 1)
                                     : address + padding_size(code_.from(address), cpu_);
      if (next == address) break;
      address = next;
    }
    return address;
  }

  // After the first instruction that does not lead to the next.
  [[nodiscard]] std::uint64_t end_of_run(std::uint64_t address) const {
    while (code_.range().holds(address) && !is_done(address)) {
      const std::optional<ScannedInstruction> step = code_.decode(address, cpu_);
      address += step ? step->length : 1;
      if (step && !step->runs_on()) break;
    }
    return address;
  }

  // False if the code contradicts itself, as it does if the shape at the start is wrong. A function
  // is followed to its end even so, or the rest would pass for code that may keep a frame pointer.
  bool follow(const Path& start, bool is_trial) {
    trace_ = {.paths = {start}, .is_trial = is_trial};
    // Most instructions follow the last one, and so have the same visit after them.
    auto after = trace_.visits.end();
    std::uint64_t last = 0;
    bool consistent = true;
    while ((consistent || !is_trial) && !(trace_.paths.empty() && trace_.after_calls.empty())) {
      // A call may never return, so what follows one is believed last.
      const bool after_call = trace_.paths.empty();
      std::vector<Path>& from = after_call ? trace_.after_calls : trace_.paths;
      Path path = from.back();
      from.pop_back();
      if (!code_.range().holds(path.address)) continue;
      if (is_done(path.address)) {
        if (is_trial && !after_call && !meets_known_code(path)) return false;
        continue;
      }
      const bool may_be_label = path.falls_through && path.shape.depth() > 0;
      if (is_entry(path.address) && path.address != start.address && !may_be_label) continue;
      if (path.address <= std::exchange(last, path.address) ||
          (after != trace_.visits.end() && after->first < path.address)) {
        after = trace_.visits.lower_bound(path.address);
      }
      if (after != trace_.visits.end() && after->first == path.address) {
        const std::optional<FrameShape> both = after->second.shape.joined_with(path.shape);
        if (!both && !after_call) consistent = false;
        if (!both || *both == after->second.shape) continue;
        path.shape = *both;
      }
      if (!visit(path, after)) consistent = false;
    }
    return consistent;
  }

  // Whether the path's shape is the one that was found there before.
  bool meets_known_code(const Path& path) {
    const Rule ours = path.shape.rule({});
    const Rule& known = run_at(path.address).rule;
    if (known.kind != ours.kind || known.kind == Rule::Kind::kUnusable) return true;
    const bool agree =
        known.cfa_register == ours.cfa_register && known.cfa_offset == ours.cfa_offset;
    trace_.confirmed = trace_.confirmed || agree;
    return agree;
  }

  // `after` is the first visit that is not before the path's.
  bool visit(const Path& path, Visits::iterator after) {
    const std::uint64_t address = path.address;
    const FrameShape& shape = path.shape;
    const std::optional<ScannedInstruction> step = code_.decode(address, cpu_);
    if (!step || budget_ == 0 || (trace_.is_trial && shape.depth().value_or(0) < 0)) return false;
    --budget_;
    // An interpreter's handlers, as JavaScriptCore's, run in a frame that is made elsewhere.
    if (trace_.is_trial && shape.borrows_frame(*step)) return false;
    // The next function's prologue, so the call before it never returns.
    if (step->saves_frame_pointer && step->stack_pointer.amount < 0 && shape.is_chained())
      return true;
    if (trace_.clone && trace_.clone->child.holds(address)) return true;
    trace_.visits.insert_or_assign(after, address, Visit{shape, shape.rule(*step), step->length});
    const Path next{address + step->length, shape.after(*step), true};
    const std::uint64_t target = target_of(*step, address);
    if (step->call_number) trace_.call_number = step->call_number;
    if (step->is_system_call && is_clone_number(trace_.call_number.value_or(0), cpu_)) {
      trace_.clone = find_clone_code(code_, next.address, cpu_);
    }
    if (step->saves_link_register || (step->flow == Flow::kCall && shape.is_aligned()) ||
        (step->flow == Flow::kReturn && shape.depth() == 0)) {
      trace_.confirmed = true;
    }
    trace_.returns = trace_.returns || step->flow == Flow::kReturn;
    if (step->flow == Flow::kReturn) return shape.depth().value_or(0) == 0;
    if (step->flow == Flow::kCall) {
      // A call before any push is the mark of a function's cold part, or of a landing pad. But
      // assembly calls its own routines so, and if they return, what follows can tell.
      if (trace_.is_trial && !trace_.confirmed && shape.depth() == 0) {
        trace_.paths.push_back(next);
        return step->target && is_returning(target);
      }
      if (step->target) trace_.callees.push_back(target);
      if (may_return_to(next)) trace_.after_calls.push_back(next);
      return true;
    }
    if (step->flow == Flow::kJump && !step->target && shape.depth() != 0) {
      trace_.indirect_jumps.push_back(path);
    }
    if (step->target) trace_.paths.push_back({target, next.shape});
    if (step->runs_on()) trace_.paths.push_back(next);
    return true;
  }

  [[nodiscard]] bool may_return_to(const Path& path) const {
    if (path.shape.depth() == 0 && !cpu_.has_link_register) return true;  // It makes no difference.
    const std::uint64_t address = path.address + padding_size(code_.from(path.address), cpu_);
    return !is_entry(address) &&
           !starts_like_function(code_, address, cpu_, path.shape.is_aligned());
  }

  void keep_trace(bool consistent) {
    const bool chained = std::ranges::any_of(
        trace_.visits, [](const auto& visit) { return visit.second.shape.is_chained(); });
    if (chained || !trace_.callees.empty()) chained_majority_ += chained ? 1 : -1;
    if (!consistent) {
      // Its start may be a label, which a later trace will come by.
      for (const auto& [address, visit] : trace_.visits) {
        if (!chained) contradicted_.push_back({address, address + visit.length});
      }
      return;
    }
    for (const std::uint64_t callee : trace_.callees) add_entry(callee);
    for (const Path& jump : trace_.indirect_jumps)
      indirect_jumps_.emplace(jump.address, jump.shape);
    AddressRange run;
    const Rule* rule = nullptr;
    for (auto& [address, visit] : trace_.visits) {
      const bool shared = trace_.clone && trace_.clone->shared.holds(address);
      if (shared && visit.rule.kind == Rule::Kind::kInferred) {
        visit.rule.kind = Rule::Kind::kAfterClone;
      }
      if (rule == nullptr || address != run.end || visit.rule != *rule) {
        if (rule != nullptr) add_run(run, *rule);
        run.start = address;
        rule = &visit.rule;
      }
      run.end = address + visit.length;
      returning_[address - code_.address] = trace_.returns;
    }
    if (rule != nullptr) add_run(run, *rule);
    if (trace_.clone) add_run(trace_.clone->child, {.kind = Rule::Kind::kOutermost});
  }

  void add_run(AddressRange code, const Rule& rule) {
    std::fill_n(done_.begin() + static_cast<std::ptrdiff_t>(code.start - code_.address),
                code.end - code.start, true);
    const auto after = runs_.upper_bound(code.start);
    Run* before = after != runs_.begin() ? &std::prev(after)->second : nullptr;
    if (before != nullptr && before->end == code.start && before->rule == rule) {
      before->end = code.end;
    } else {
      runs_.emplace_hint(after, code.start, Run{code.end, rule});
    }
  }

  std::vector<RuleRow> rows() {
    const Rule unreached = rule_of_unreached_code(cpu_.has_link_register || chained_majority_ > 0);
    std::vector<RuleRow> rows;
    std::uint64_t covered = code_.address;
    for (const auto& [start, run] : runs_) {
      if (start < covered) continue;
      if (start > covered) rows.push_back({covered, unreached});
      rows.push_back({start, run.rule});
      covered = run.end;
    }
    if (covered < code_.range().end) rows.push_back({covered, unreached});
    return rows;
  }

  const CodeBlock& code_;
  const Architecture& cpu_;
  std::size_t& budget_;
  std::vector<bool> done_;  // These three are by offset in the block.
  std::vector<bool> entry_;
  std::vector<bool> returning_;  // An instruction of a routine that has a return.
  std::vector<std::uint64_t> entries_;
  std::map<std::uint64_t, Run> runs_;
  std::map<std::uint64_t, FrameShape> indirect_jumps_;  // Those from within a frame.
  std::vector<AddressRange> contradicted_;  // Not even a frame pointer is worth a try there.
  int chained_majority_ = 0;  // Functions with a frame pointer, less those that call without one.
  Trace trace_;
};

}  // namespace

bool mostly_keeps_frame_pointers(const CodeBlock& code, const Architecture& cpu) {
  if (cpu.has_link_register) return true;
  constexpr std::size_t kStretches = 8;
  constexpr std::size_t kStretchBytes = 4 << 10;
  const std::size_t apart = std::max(code.bytes.size() / kStretches, kStretchBytes);
  std::set<std::uint64_t> asked;
  int majority = 0;
  for (std::size_t at = 0; at < code.bytes.size(); at += apart) {
    for (const std::uint64_t callee : likely_callees(code, {at, at + kStretchBytes}, cpu)) {
      if (asked.insert(callee).second) majority += frame_pointer_vote(code, callee, cpu);
    }
  }
  return majority > 0;
}

std::vector<RuleRow> scan_functions(const CodeBlock& code,
                                    const std::vector<std::uint64_t>& entries,
                                    const Architecture& cpu, std::size_t& budget) {
  if (budget != 0) return FunctionScanner(code, cpu, budget).scan(entries);
  return {{code.address, rule_of_unreached_code(mostly_keeps_frame_pointers(code, cpu))}};
}

std::vector<RuleRow> scan_stubs(const CodeBlock& code, bool lazy, const Architecture& cpu) {
  // A stub pushes its number and then jumps to the header. mold's pass it in a register.
  const bool pushed_by_header = text_of(code.bytes).starts_with("\xf3\x0f\x1e\xfa\x41\x53");
  FrameShape shape(cpu, lazy && !cpu.has_link_register && !pushed_by_header ? cpu.word_size : 0);

  std::vector<RuleRow> rows;
  for (std::uint64_t address = code.address; code.range().holds(address);) {
    const std::optional<ScannedInstruction> step = code.decode(address, cpu);
    const Rule rule = step ? shape.rule(*step) : Rule{.kind = Rule::Kind::kUnusable};
    if (rows.empty() || rows.back().rule != rule) rows.push_back({address, rule});
    if (!step) break;
    shape = step->flow == Flow::kJump ? FrameShape(cpu) : shape.after(*step);
    address += step->length;
  }
  return rows;
}

}  // namespace oprof
