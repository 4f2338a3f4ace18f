// libFuzzer's entry. It is compiled once for each target, which FUZZ_TARGET names.
#include "libop/base/error.h"
#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    oprof::fuzz::FUZZ_TARGET(std::as_bytes(std::span(data, size)));
  } catch (const oprof::Error&) {
    // Refusing bad input is right.
  }
  return 0;
}
