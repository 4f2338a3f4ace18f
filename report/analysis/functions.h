#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "libop/image/demangle.h"
#include "libop/model/profile.h"

namespace oprof {

using FunctionId = std::uint32_t;

inline bool is_script(const Symbol& symbol) { return symbol.definition.language != kEmptyString; }

// Row 0 is no code: it stands above the stacks that did not reach their root.
inline constexpr FunctionId kTruncatedFunction = 0;

struct Function {
  ImageId image = 0;            // Of one version, if several were matched.
  SymbolId symbol = kNoSymbol;  // kNoSymbol for all of an image's code that lies in no function.
};

// The rows of a report by function. Functions of one name in one image (statics) stay apart.
// The same function in two versions of a binary is one row, unless `versions` says otherwise,
// and so are a JIT's several compilations of one method. The profile must outlive this.
class Functions {
 public:
  enum class Versions { kMatched, kApart };

  explicit Functions(const Profile& profile, Demangling demangling = Demangling::kNormal,
                     Versions versions = Versions::kMatched);

  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] std::size_t size() const { return functions_.size(); }
  [[nodiscard]] const Function& operator[](FunctionId id) const { return functions_[id]; }
  [[nodiscard]] FunctionId at(LocationId location) const { return by_location_[location]; }
  [[nodiscard]] const std::vector<FunctionId>& by_location() const { return by_location_; }

  // Demangled on first use. Unnamed code is "[libz.so.1+0x3a40]" where its bounds are known, else
  // "[libz.so.1]". It may hold any bytes: escape it for the format.
  [[nodiscard]] const std::string& name(FunctionId id) const;
  [[nodiscard]] bool is_named(FunctionId id) const { return !symbol(id).name.empty(); }
  [[nodiscard]] const Symbol& symbol(FunctionId id) const {
    return profile_.symbols[functions_[id].symbol];
  }
  [[nodiscard]] const Image& image(FunctionId id) const {
    return profile_.images[functions_[id].image];
  }
  // As in folded stacks: with "_[k]" in the kernel and "_[j]" in JIT code, and with no semicolon.
  [[nodiscard]] std::string folded_name(FunctionId id) const;
  // Whether the glob matches the name as shown, or any of spellings_of().
  [[nodiscard]] bool matches(FunctionId id, const std::string& glob) const;
  // Whether it has, with no wildcards, a name in `included`, unless that is empty, and none in
  // `excluded`.
  [[nodiscard]] bool passes(FunctionId id, const std::vector<std::string>& included,
                            const std::vector<std::string>& excluded) const;

 private:
  const Profile& profile_;
  Demangling demangling_;
  std::vector<Function> functions_;
  std::vector<FunctionId> by_location_;
  mutable std::vector<std::string> names_;
};

// As Functions::matches(), for a mangled name.
bool symbol_matches(std::string_view symbol, Demangling demangling, const std::string& glob);

// For each image, the first one with its path: all versions of a binary are one row.
std::vector<ImageId> first_versions(const Profile& profile);

// A symbol's address less that of the kernel or module that holds it, which each boot moves.
std::uint64_t stable_start(const Image& image, const Symbol& symbol);

// The path, or its last part. A name in brackets stays whole.
std::string_view image_name(const Image& image, bool full_path = false);

}  // namespace oprof
