#pragma once

#include <cstdint>
#include <map>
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
  enum class Scope : std::uint8_t { kSettled, kLacking, kSought };
  struct Code {
    std::shared_ptr<const RuntimeFunction> function;
    std::vector<ScriptLine> lines;
    Scope scope = Scope::kSettled;
  };
  struct WantedSource {
    void settle(const ScriptDefinitions& definitions) const;

    std::uint32_t pid = 0;
    std::string file;
    const ScriptLanguage* language = nullptr;
    std::vector<std::shared_ptr<Code>> codes;
  };

  // `record` is a code_description of that language.
  void add(Bytes record, const ScriptLanguage& language, Nanoseconds now);
  // Without a function if the id is not known.
  [[nodiscard]] FrameName name_of(const bpf::script_frame& frame) const;
  [[nodiscard]] bool has_lacked_scopes() const { return has_lacked_scopes_; }  // Of any code, ever.
  // Whether its name is yet to be qualified. Its source is then wanted, until that is settled.
  bool awaits_source(const bpf::script_frame& frame, std::uint32_t pid,
                     const ScriptLanguage& language);
  std::vector<WantedSource> take_wanted_sources();
  void forget_old(Nanoseconds now);

 private:
  struct Described {
    std::shared_ptr<Code> code;
    Nanoseconds time = 0;
  };

  std::unordered_map<std::uint64_t, Described> by_id_;
  // Many processes run the same code, each under ids of its own.
  std::unordered_map<std::string, std::shared_ptr<Code>> by_description_;
  std::map<std::pair<std::uint32_t, std::string>, WantedSource> wanted_;  // By pid and file.
  std::size_t bytes_ = 0;
  bool has_lacked_scopes_ = false;
};

}  // namespace oprof
