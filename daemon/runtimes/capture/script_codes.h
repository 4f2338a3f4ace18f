#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/code/frames.h"
#include "daemon/runtimes/capture/script_language.h"

namespace oprof {

// The code that the BPF programs have lately described, by id. Its memory is bounded.
class ScriptCodes {
 public:
  // `record` is a code_description of that language.
  void add(Bytes record, const ScriptLanguage& language, Nanoseconds now);
  // Without a function if the id is not known.
  [[nodiscard]] FrameName name_of(const bpf::script_frame& frame) const;
  void forget_old(Nanoseconds now);

 private:
  struct Code {
    RuntimeFunction function;
    std::vector<ScriptLine> lines;
  };
  struct Described {
    std::shared_ptr<const Code> code;
    Nanoseconds time = 0;
  };

  std::unordered_map<std::uint64_t, Described> by_id_;
  // Many processes run the same code, each under ids of its own.
  std::unordered_map<std::string, std::shared_ptr<const Code>> by_description_;
  std::size_t bytes_ = 0;
};

}  // namespace oprof
