#include "report/analysis/own_code.h"

#include <algorithm>
#include <array>
#include <set>

#include "libop/image/demangle.h"
#include "report/analysis/frames.h"
#include "report/analysis/functions.h"

namespace oprof {
namespace {

// Where compilers and package managers keep other people's source.
constexpr auto kLibraryRoots = std::to_array<std::string_view>(
    {"/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/share/", "/usr/local/include/",
     "/usr/local/lib/", "/usr/local/go/", "/rust/deps/", "/cargo/registry/", "../sysdeps/",
     "<frozen ", "node:"});
constexpr auto kLibraryFolders = std::to_array<std::string_view>(
    {"/include/c++/", "/lib/gcc/", "/lib/clang/", "/sysroot/usr/", "/rustc/", "/src/rustc-",
     "/build/rustc-", "library/core/src/", "library/alloc/src/", "library/std/src/",
     "cargo/registry/", "cargo/git/", "/pkg/mod/", "/lib/python3", "/site-packages/",
     "/dist-packages/", "/node_modules/", "/vendor/", "/gems/"});

// For code that names no file.
constexpr auto kLibraryNames = std::to_array<std::string_view>(
    {"std::", "core::", "alloc::", "<std::", "<core::", "<alloc::", "__", "_start", "runtime.",
     "java.", "javax.", "jdk.", "sun."});

bool is_library_file(std::string_view path) {
  return path.empty() ||
         std::ranges::any_of(kLibraryRoots,
                             [&](std::string_view root) { return path.starts_with(root); }) ||
         std::ranges::any_of(kLibraryFolders, [&](std::string_view folder) {
           return path.find(folder) != path.npos;
         });
}

bool is_library_function(const Symbol& symbol) {
  const std::string name = demangle_name_only(symbol.name);
  return name.ends_with("@plt") || std::ranges::any_of(kLibraryNames, [&](std::string_view start) {
           return name.starts_with(start);
         });
}

bool is_scripted(const Profile& profile, LocationId id) {
  const Location& location = profile.locations[id];
  const Symbol& symbol = profile.symbols[location.symbol];
  return is_script(symbol) ||
         (profile.images[location.image].kind == ImageKind::kJit && !symbol.name.empty());
}

// The paths of the programs that ran, less the interpreters: their script is the program.
std::set<std::string> native_programs(const Profile& profile) {
  std::vector<bool> scripted(profile.stacks.size());
  for (StackId id = kStackRoots; id < scripted.size(); ++id) {
    scripted[id] =
        scripted[profile.stacks[id].parent] || is_scripted(profile, profile.stacks[id].location);
  }
  std::vector<bool> ran(profile.images.size());
  std::vector<bool> interprets(profile.images.size());
  for (const Count& count : profile.counts) {
    const ImageId program = profile.tasks[count.task].application;
    ran[program] = true;
    if (scripted[count.callers] || is_scripted(profile, count.leaf)) interprets[program] = true;
  }
  std::set<std::string> paths;
  for (ImageId id = 0; id < ran.size(); ++id) {
    if (ran[id] && !interprets[id] && profile.images[id].kind == ImageKind::kFile)
      paths.insert(profile.images[id].path);
  }
  return paths;
}

// Go may be installed anywhere, but its runtime is on every stack.
std::set<std::string> go_library_roots(const Profile& profile, Sources& sources) {
  std::set<std::string> roots;
  for (const Symbol& symbol : profile.symbols) {
    if (!symbol.name.starts_with("runtime.goexit") && symbol.name != "runtime.main") continue;
    const std::string_view file = sources.function_line(symbol).file;
    const std::size_t at = file.rfind("runtime/");
    // With -trimpath there is no root, and only the runtime itself can be told.
    if (at != file.npos) roots.emplace(at != 0 ? file.substr(0, at) : "runtime/");
  }
  return roots;
}

}  // namespace

std::vector<bool> find_own_code(const Profile& profile, Sources& sources) {
  const auto is_own_file = [roots = go_library_roots(profile, sources)](std::string_view path) {
    return !is_library_file(path) && std::ranges::none_of(roots, [&](const std::string& root) {
      return path.starts_with(root);
    });
  };
  sources.keep_files(is_own_file);
  const std::set<std::string> programs = native_programs(profile);
  std::vector<bool> own(profile.locations.size());
  std::vector<bool> has_own_source(profile.images.size());
  std::vector<LocationId> without_source;
  for (LocationId id = 0; id < own.size(); ++id) {
    const bool script = is_scripted(profile, id);
    if (!script && !programs.contains(profile.image_at(id).path)) continue;
    const std::string_view file = sources.line_at(id).file;
    const Symbol& symbol = profile.symbols[profile.locations[id].symbol];
    if (file.empty()) without_source.push_back(id);
    own[id] = is_own_file(file) &&
              !(script && is_library_function(symbol) && !symbol.name.starts_with("__"));
    if (own[id] && !script) has_own_source[profile.locations[id].image] = true;
  }
  // In a program that was built with -g, code without lines came from a static library.
  for (const LocationId id : without_source) {
    const Location& location = profile.locations[id];
    own[id] =
        !has_own_source[location.image] && !is_library_function(profile.symbols[location.symbol]);
  }
  return own;
}

void keep_own_code(Profile& profile, Sources& sources, const std::vector<bool>& own,
                   bool by_source) {
  InlinedLocations inlined(profile);
  replace_frames(profile, [&](LocationId id) -> std::vector<LocationId> {
    if (id >= own.size() || !own[id]) return {};
    if (!by_source) return {id};
    const Location location = profile.locations[id];
    const std::vector<SourceFrame> all = sources.binary(location.image).frames_at(location.address);
    const std::vector<SourceFrame> kept = sources.frames_at(id);
    if (all.empty() || kept.empty() || all.back() == kept.back() || kept.back().function.empty())
      return {id};
    return {inlined.add(id, kept.back().function)};
  });
}

}  // namespace oprof
