#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "report/analysis/functions.h"
#include "report/analysis/sources.h"

namespace oprof {

// Describes where a count was, in one line.
class Places {
 public:
  explicit Places(const Functions& functions) : functions_(functions) {}
  // With these, a brief stack skips libraries' frames to reach the program's own.
  Places(const Functions& functions, Sources& sources);

  // For people: the innermost user functions, and the kernel function that they are in, as in
  // "read < receive < main [pipe_read]". Printable. Stacks that differ further out read the same.
  const std::string& brief(const Count& count);
  // The same for a label's stack, which has its leaf.
  const std::string& brief(StackId stack);
  // The callers of the leaf in the same way, but with the kernel's too.
  std::string brief_callers(const Count& count) const;
  // For programs: all frames from the root, as the folded format has them.
  [[nodiscard]] std::string whole(LocationId leaf, StackId callers) const;
  [[nodiscard]] std::string whole(StackId stack) const;
  [[nodiscard]] const std::string& leaf_name(const Count& count) const {
    return functions_.name(functions_.at(count.leaf));
  }

 private:
  struct Chain {
    std::vector<FunctionId> functions;  // Innermost first.
    std::vector<bool> own;
    bool truncated = false;
  };

  [[nodiscard]] Chain chain(LocationId leaf, StackId callers) const;
  [[nodiscard]] std::size_t kernel_depth(const Chain& chain) const;
  [[nodiscard]] std::string short_name(FunctionId function) const;
  [[nodiscard]] std::vector<std::string> library_names(const Chain& chain, std::size_t from,
                                                       std::size_t to) const;
  [[nodiscard]] std::string list(const Chain& chain, std::size_t from, std::size_t to,
                                 std::size_t most) const;

  const Functions& functions_;
  std::vector<bool> own_;  // By LocationId; empty if that is unknown.
  std::unordered_map<std::uint64_t, std::string> briefs_;
};

}  // namespace oprof
