// One program holds every target, so that it is linked once. $FUZZ_TARGET chooses.
#include <cstdio>
#include <map>
#include <string>

#include "libop/base/error.h"
#include "tests/fuzz/targets.h"

namespace {

using Target = void (*)(oprof::Bytes);

Target chosen_target() {
  namespace fuzz = oprof::fuzz;
  const std::map<std::string, Target> targets = {{"binary", fuzz::binary},
                                                 {"call_frames", fuzz::call_frames},
                                                 {"machine_code", fuzz::machine_code},
                                                 {"unwinding", fuzz::unwinding},
                                                 {"jit_map", fuzz::jit_map},
                                                 {"kallsyms", fuzz::kallsyms},
                                                 {"cpp_name", fuzz::cpp_name},
                                                 {"perf_data", fuzz::perf_data},
                                                 {"stored_chunk", fuzz::stored_chunk}};
  const char* name = std::getenv("FUZZ_TARGET");
  const auto found = targets.find(name != nullptr ? name : "");
  if (found != targets.end()) return found->second;
  std::fputs("Set FUZZ_TARGET to one of the functions in tests/fuzz/targets.h.\n", stderr);
  std::_Exit(2);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Target target = chosen_target();
  try {
    target(std::as_bytes(std::span(data, size)));
  } catch (const oprof::Error&) {
    // Refusing bad input is right.
  }
  return 0;
}
