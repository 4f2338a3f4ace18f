#include "tests/e2e/stacks/expect.h"

#include <fmt/format.h>

#include "daemon/bpf/bpf_object.h"
#include "daemon/bpf/kernel_types.h"
#include "libop/base/text.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"

namespace oprof::test {

std::string user_stack(const FoldedStack& stack) {
  std::vector<std::string> frames;
  if (stack.truncated) frames.emplace_back("TRUNCATED");
  for (const std::string& frame : stack.frames) {
    if (!frame.ends_with("_[k]")) frames.push_back(frame);
  }
  return join(frames, ";");
}

void expect_stacks(const Folded& profile, const std::string& function, const std::string& glob,
                   std::uint64_t least) {
  std::string unexpected;
  std::uint64_t truncated = 0;
  for (const FoldedStack& stack : profile.stacks) {
    if (!stack.passes_through(function) || glob_matches(glob, user_stack(stack))) continue;
    if (stack.truncated) {
      truncated += stack.number;
    } else {
      unexpected += user_stack(stack) + "\n";
    }
  }
  INFO("through " << function << ", expecting " << glob);
  INFO(unexpected);
  CHECK(unexpected.empty());
  CHECK(profile.through(function) >= least);
  // The kernel copies no stack for a sample that falls in a context switch.
  CHECK(truncated <= 4 + profile.through(function) / 20);
}

bool has_sample_hook() {
  return !bpf_obstacle("") && kernel_is_at_least(6, 0) && path_exists(KernelTypes::kPath);
}

bool can_build(const std::string& flags) {
  const TempDir directory;
  return run("echo 'int main(){}' | gcc -xc - -o probe " + flags + " && ./probe", directory.path())
             .status == 0;
}

std::string build_life(const TempDir& directory, const std::string& file,
                       const std::string& function, const std::string& flags) {
  output_of(fmt::format("gcc -O1 -pthread -DHOT={} {} {} -o {}", function,
                        quote(source_path("tests/workloads/lives.c")), flags,
                        quote(directory / file)));
  return directory / file;
}

}  // namespace oprof::test
