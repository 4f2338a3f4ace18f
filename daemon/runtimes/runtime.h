// A language runtime makes code that is in no binary. To add one, implement these two in a folder
// of its own, and list it in ImageServices.
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/code/code_image.h"
#include "daemon/code/map_records.h"
#include "libop/cfi/architecture.h"
#include "libop/cfi/rule.h"

namespace oprof {

// The generated code of one process, between two execs. Safe on any thread, and never blocks.
class ProcessCode {
 public:
  // Whether enough is known to name a sample of that time. If not, it starts to find out.
  virtual bool is_ready_for(Nanoseconds time) = 0;
  // What the frames in that mapping belong to, and are named by.
  virtual CodeImage& image_for(AddressRange mapping) = 0;
  // How to unwind a thread that was stopped there. Nothing if the sample must wait.
  virtual std::optional<Rule> rule_at(std::uint64_t address, Nanoseconds time,
                                      const Architecture& cpu) = 0;

 protected:
  ~ProcessCode() = default;
};

// Safe on any thread, and never blocks: what may is for the ImageWorkers.
class LanguageRuntime {
 public:
  LanguageRuntime() = default;
  LanguageRuntime(const LanguageRuntime&) = delete;
  LanguageRuntime& operator=(const LanguageRuntime&) = delete;
  virtual ~LanguageRuntime() = default;

  // Sees every executable mapping. True if it holds no code, and was made only to tell profilers.
  virtual bool notice(const MapRecord& record) = 0;
  // Null if the process is not one of this runtime's. It lasts for several seconds after its end.
  virtual ProcessCode* code_of(std::uint32_t pid, Nanoseconds time) = 0;

  // These four are as in ImageRegistry.
  virtual void process_ended(std::uint32_t pid) = 0;
  virtual void dispatch() = 0;
  virtual void begin_final() = 0;
  virtual void forget_unused() = 0;
};

}  // namespace oprof
