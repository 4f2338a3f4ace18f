// What we keep of V8's scripts, functions and code.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/code/runtime_function.h"
#include "daemon/runtimes/v8/heap_reader.h"
#include "libop/base/time.h"

namespace oprof {

struct JsScript {
  HeapScript found;  // Its address is as of the last time that one of its functions was seen.
  std::optional<JsSource> source;
  Nanoseconds read_at = 0;  // When its source was last sought in a process's memory.
  Nanoseconds used_at = 0;
};

class JsFunction {
 public:
  JsFunction(std::shared_ptr<JsScript> script, std::string name, std::uint32_t start)
      : script_(std::move(script)), name_(std::move(name)), start_(start) {}

  [[nodiscard]] const std::shared_ptr<JsScript>& script() const { return script_; }
  [[nodiscard]] bool is(const JsFunction& other) const {
    return script_ == other.script_ && start_ == other.start_;
  }
  // 0 without the script's source, or if the position is not known.
  [[nodiscard]] std::uint32_t line_at(SourcePosition position) const;
  // The first call settles its name and its first line, so make it once the source was sought.
  const std::shared_ptr<const RuntimeFunction>& named();

 private:
  std::shared_ptr<JsScript> script_;
  std::string name_;
  std::uint32_t start_;
  std::shared_ptr<const RuntimeFunction> named_;
};

struct JsCode {
  // Whether these are the four bytes before that address. V8 frees code, and uses its place again.
  [[nodiscard]] bool has(std::uint64_t address, std::uint32_t bytes) const;
  [[nodiscard]] bool is_outside_frame(std::uint64_t address) const;

  HeapCode read;  // Without its functions.
  std::vector<JsFunction> functions;
  Nanoseconds used_at = 0;
};

struct JsProcess {
  // Null if none has been read there.
  JsCode* code_at(std::uint64_t address);

  bpf::v8_description description{};
  std::uint32_t pid = 0;
  std::map<std::uint64_t, JsCode> codes;                     // By start.
  std::unordered_map<std::uint64_t, Nanoseconds> sought_at;  // By address.
  // For its next reading.
  std::set<std::uint64_t> wanted_codes;
  std::set<std::shared_ptr<JsScript>> wanted_scripts;
  bool is_being_read = false;
  bool is_stuck = false;  // It will not be read again.
};

// Not safe on several threads. Its memory is bounded.
class KnownScripts {
 public:
  struct Described {
    JsFunction function;
    PositionTable positions;  // Of its bytecode.
    std::shared_ptr<JsProcess> process;
    Nanoseconds time = 0;
  };

  // A code_description.
  void add_description(Bytes record, Nanoseconds now);
  // Null if that id is not known.
  Described* described(std::uint64_t id);
  void add_source(JsScript& script, JsSource source);
  void add_code(JsProcess& process, HeapCode code, Nanoseconds now);
  void forget_old(Nanoseconds now);

 private:
  std::shared_ptr<JsScript> script_for(HeapScript found, Nanoseconds now);
  // False if there is no room for so much more.
  bool take_room(std::size_t bytes);

  std::unordered_map<std::uint64_t, Described> described_;
  std::unordered_map<std::uint64_t, std::shared_ptr<JsScript>> scripts_;     // By key.
  std::unordered_map<std::uint64_t, std::shared_ptr<JsProcess>> processes_;  // By seed.
  std::size_t bytes_ = 0;
};

}  // namespace oprof
