#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "libop/model/profile.h"
#include "libop/model/trace.h"

namespace oprof {

class Selection;

// The ordered events that a specification selects, from SessionSource::open_trace(), which must
// outlive this. Its memory follows the number of names, and not that of events.
class TraceReader {
 public:
  // Events are selected by where they begin, exactly.
  TraceReader(Selection selection, TimeRange time);
  TraceReader(TraceReader&&) noexcept;
  ~TraceReader();

  // Nothing was traced in the selected time.
  [[nodiscard]] bool empty() const { return names_.coverage.empty(); }
  // What the events' ids refer to. It has hosts, processes, damage and the traced time, but no
  // counts.
  [[nodiscard]] const Profile& names() const { return names_; }
  // In order of time, whatever else was selected.
  [[nodiscard]] const std::vector<TraceGap>& gaps() const { return gaps_; }
  [[nodiscard]] TimeRange range() const { return names_.range(); }
  // No more than these are selected.
  [[nodiscard]] std::uint64_t stored_events() const;

  // InTraceOrder, and each once however many inputs hold it. It may be called again.
  void for_each(const std::function<void(const TraceEvent&)>& visit,
                Nanoseconds min_duration = 0) const;

 private:
  friend class SessionSource;
  struct Stored;

  // A timed call is stored under its event's name, and given under its function's.
  void name_calls();

  std::unique_ptr<Stored> stored_;
  Profile names_;
  std::vector<TraceGap> gaps_;
  std::vector<StringId> function_names_;  // By symbol; empty if no calls were timed.
};

}  // namespace oprof
