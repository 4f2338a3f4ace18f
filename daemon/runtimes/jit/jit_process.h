#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "daemon/binaries/file_finder.h"
#include "daemon/code/code_image.h"
#include "daemon/code/image_workers.h"
#include "daemon/code/proc_files.h"
#include "daemon/runtimes/jit/code_history.h"
#include "daemon/runtimes/jit/growing_file.h"
#include "daemon/runtimes/jit/inferred_rules.h"
#include "daemon/runtimes/runtime.h"
#include "libop/base/process_stat.h"
#include "libop/image/jit_symbols.h"

namespace oprof {

// Follows the perf map and the jitdump of one process, between two execs. Safe on any thread.
class JitProcess final : public RuntimeProcess, public std::enable_shared_from_this<JitProcess> {
 public:
  // A map that was last written before `began` is an earlier process's. 0 if that is not known.
  JitProcess(ImageWorkers& workers, std::uint32_t pid, Nanoseconds began, Nanoseconds first_record);

  std::optional<Rule> rule_at(std::uint64_t address, Nanoseconds time,
                              const Architecture& cpu) override;
  std::optional<Rule> rule_at_call(std::uint64_t address, Nanoseconds time,
                                   const Architecture& cpu) override;
  // Whether the maps have been read since the sample, or there are none to wait for.
  bool is_ready_to_name(const RawSample& sample, const Frames& stack) override;
  void name(const RawSample& sample, const AddressSpace& space, Frames& stack) override;
  void refresh();
  void add_dump(FoundFile dump);
  void distrust_frame_pointers() { inferred_.distrust_frame_pointers(); }
  // Its last thread ended, or it called exec.
  void may_have_ended();
  // Another program has its pid.
  void end(Nanoseconds time);

  // By then it was gone; 0 while it lives.
  [[nodiscard]] Nanoseconds ended() const { return ended_; }
  [[nodiscard]] Nanoseconds first_record() const { return first_record_; }
  void asked_for() { last_asked_for_ = monotonic_now(); }
  [[nodiscard]] Nanoseconds last_asked_for() const {
    return std::max(last_asked_for_, last_read_).load();
  }
  [[nodiscard]] Nanoseconds last_read() const { return last_read_; }
  [[nodiscard]] Nanoseconds last_sampled() const { return last_sampled_; }
  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] bool stacks_need_it_alive() const {
    return !finished_ && inferred_.needs_each_call();
  }
  // How long after a reading the next is due.
  [[nodiscard]] Nanoseconds reading_interval(Nanoseconds now) const;

 private:
  // Its generated code: all of it, or one mapping while there is no map.
  struct JitImage final : CodeImage {
    JitImage(JitProcess& owner, AddressRange mapping) : process(owner), range(mapping) {}

    [[nodiscard]] Image describe() const override;
    [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t address,
                                                       Nanoseconds time) const override;
    std::shared_ptr<CodeImage> hold_for_late_names() override {
      return {process.shared_from_this(), this};
    }
    [[nodiscard]] NameProgress name_progress() const override {
      return {process.finished_, process.version_};
    }

    JitProcess& process;
    AddressRange range;
  };

  std::optional<Rule> find_rule(std::uint64_t address, bool at_call, Nanoseconds time,
                                const Architecture& cpu);
  std::optional<Rule> rule_in_dump(std::uint64_t address, bool at_call, Nanoseconds time,
                                   const Architecture& cpu, bool can_be_read);
  [[nodiscard]] const Rule* own_rule(const JitSymbol& symbol, std::uint64_t address) const;
  void take_dump_records(const JitEntries& records);
  void read();
  void introduce();
  [[nodiscard]] bool is_gone(bool suspected) const;
  void find_map();
  // These three are for when the lock is held.
  JitImage& image_at(std::uint64_t address, const AddressSpace& space);
  const JitSymbol* symbol_at(std::uint64_t address, Nanoseconds time);
  FrameName name_at(std::uint64_t address, Nanoseconds time);
  using TakeEntries = std::function<void(const JitEntries&, const GrowingFile::Piece&)>;
  bool read_entries(GrowingFile& file, JitFormat format, const TakeEntries& take);  // True if any.
  void take_map_lines(const JitEntries& lines, const GrowingFile::Piece& piece, Nanoseconds now);

  ImageWorkers& workers_;
  const std::uint32_t pid_;
  const Nanoseconds began_;
  const Nanoseconds first_record_;
  std::atomic<Nanoseconds> last_read_ = 0;
  std::atomic<Nanoseconds> last_sampled_ = 0;
  std::atomic<Nanoseconds> last_asked_for_ = 0;
  std::atomic<Nanoseconds> ended_ = 0;
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<bool> queued_ = false;
  std::atomic<bool> end_suspected_ = false;
  std::atomic<bool> finished_ = false;
  std::atomic<bool> has_map_ = false;
  std::atomic<bool> has_dump_ = false;
  std::atomic<bool> dump_has_rules_ = false;
  std::atomic<std::uint16_t> machine_ = 0;  // As its jitdump says.
  std::atomic<ImageFault> fault_ = ImageFault::kNoJitMap;

  // The map is written now and then, and not as the code is made.
  std::atomic<bool> map_is_snapshot_ = false;
  std::atomic<Nanoseconds> map_written_ = 0;  // The first one, or the latest snapshot.

  InferredRules inferred_;
  CodeHistory history_;

  // For read() alone, of which one runs at a time.
  std::optional<ProcessStat> status_;
  std::optional<ProcessOwner> owner_;
  Nanoseconds clock_shift_ = 0;          // Of its time namespace, by which a jitdump is dated.
  std::shared_ptr<const UniqueFd> tmp_;  // Its own, held for a map that is written as it exits.
  bool code_is_closed_ = false;          // We may not read its memory.
  WallTime stale_before_ = 0;
  GrowingFile map_;
  GrowingFile dump_;

  mutable std::mutex mutex_;
  FoundFile new_dump_;
  bool dump_is_public_ = false;  // Else its code is not stored.
  JitSymbols map_symbols_;
  JitSymbols dump_symbols_;
  // A map's lines carry no time. Those dated by a key were written no later than its value.
  std::map<Nanoseconds, Nanoseconds> written_by_;
  std::map<std::uint64_t, JitImage> images_;
  struct GivenName {
    std::shared_ptr<const RuntimeFunction> function;
    std::weak_ptr<const JitDetails> details;
  };
  std::unordered_map<std::uint64_t, GivenName> names_;  // Lately given, by start.
};

}  // namespace oprof
