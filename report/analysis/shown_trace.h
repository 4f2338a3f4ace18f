#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "libop/query/trace_reader.h"
#include "report/analysis/function_stacks.h"

namespace oprof {

// The events of a trace that the options leave, and what a viewer says of them.
class ShownTrace {
 public:
  struct Choice {
    Nanoseconds min_duration = 0;
    std::vector<std::string> focus;  // As filter_stacks() takes them.
    std::vector<std::string> ignore;
    Demangling demangling = Demangling::kNormal;
  };
  using Details = std::vector<std::pair<std::string, std::string>>;
  struct Missing {
    TimeRange range;
    std::string text;
    std::uint64_t events = 0;  // If their number is known.
  };

  // The reader must outlive this.
  ShownTrace(const TraceReader& reader, const Choice& choice);

  [[nodiscard]] const TraceReader& reader() const { return reader_; }
  [[nodiscard]] const Profile& names() const { return reader_.names(); }
  [[nodiscard]] FunctionStacks& stacks() { return stacks_; }

  void for_each(const std::function<void(const TraceEvent&)>& visit) const;
  // Its value and its labels, as printable keys and texts.
  [[nodiscard]] Details details(const TraceEvent& event) const;
  // Interrupts and what idle CPUs did belong in a CPU's lane, and in no thread's.
  [[nodiscard]] bool is_of_cpu(const TraceEvent& event) const;
  // Where events were dropped, were damaged or were not traced, in order of begin.
  [[nodiscard]] std::vector<Missing> missing() const;

 private:
  [[nodiscard]] bool passes(const TraceEvent& event) const;

  const TraceReader& reader_;
  FunctionStacks stacks_;
  Nanoseconds min_duration_;
  std::vector<bool> focused_;  // By FunctionId. Each is empty without its option.
  std::vector<bool> ignored_;
};

}  // namespace oprof
