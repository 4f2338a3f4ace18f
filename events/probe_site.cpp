#include "events/probe_site.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <vector>

#include "events/probe_plan.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/debug_files.h"
#include "libop/image/demangle.h"
#include "libop/image/elf_file.h"
#include "libop/image/function_names.h"
#include "libop/image/symbol_table.h"

namespace oprof {
namespace {

std::optional<std::string> find_system_library(const std::string& name) {
  utsname system{};
  ::uname(&system);
  const std::string directories[] = {fmt::format("/usr/lib/{}-linux-gnu", system.machine),
                                     "/usr/lib64",
                                     "/lib64",
                                     "/usr/lib",
                                     "/lib",
                                     "/usr/local/lib"};
  for (const std::string& directory : directories) {
    for (const std::string& file : list_directory(directory)) {
      if (file != name && !file.starts_with(name + ".so.")) continue;
      const std::string path = fmt::format("{}/{}", directory, file);
      if (ElfFile::try_open(path)) return path;
    }
  }
  return std::nullopt;
}

// One for each address, and none that only old programs link to if there is another.
std::vector<NamedSymbol> functions_called(const std::vector<NamedSymbol>& functions,
                                          const std::string& name) {
  std::vector<NamedSymbol> found;
  for (const NamedSymbol& function : functions) {
    if (function.name == name) found.push_back(function);
  }
  if (found.empty()) {
    const bool has_parameters = name.ends_with(')') || name.ends_with(" const");
    for (const NamedSymbol& function : functions) {
      if (!function.name.starts_with('_') || is_split_off(function.name)) continue;
      if ((has_parameters ? demangle(function.name) : demangle_name_only(function.name)) == name) {
        found.push_back(function);
      }
    }
  }
  const auto is_old = [](const NamedSymbol& function) { return function.is_old_version; };
  if (!std::all_of(found.begin(), found.end(), is_old)) std::erase_if(found, is_old);
  std::sort(found.begin(), found.end(),
            [](const auto& a, const auto& b) { return a.address < b.address; });
  found.erase(std::unique(found.begin(), found.end(),
                          [](const auto& a, const auto& b) { return a.address == b.address; }),
              found.end());
  return found;
}

std::string suggestion(const std::string& name, const std::vector<std::string>& known,
                       const std::string& otherwise) {
  const auto nearest = nearest_words(name, known);
  return nearest.empty() ? otherwise : fmt::format("did you mean {}?", join(nearest, " or "));
}

NamedSymbol the_function(const std::vector<ElfFile>& files, const std::string& name) {
  const std::string& path = files.front().name();
  const std::vector<NamedSymbol> functions = functions_of(files);
  const std::vector<NamedSymbol> found = functions_called(functions, name);
  if (found.empty()) throw no_such_function(name, path, functions);
  if (found.size() > 1) {
    std::vector<std::string> names;
    names.reserve(found.size());
    for (const NamedSymbol& one : found) {
      names.push_back(fmt::format("{:#x} for {}", one.address, demangle(one.name)));
    }
    throw Error(fmt::format("{} has {} functions called {}", path, found.size(), name),
                "give one by its full name, or by its address:\n" + join(names, "\n"));
  }
  if (found.front().is_ifunc) {
    throw Error(
        fmt::format("{} in {} only picks an implementation when a program starts", name, path),
        "probe the implementation, which a TIMER profile of the program names");
  }
  return found.front();
}

}  // namespace

SymbolAndOffset split_symbol_offset(const std::string& text) {
  const std::size_t plus = text.rfind('+');
  const auto offset =
      plus == std::string::npos ? std::nullopt : parse_unsigned(text.substr(plus + 1));
  return offset ? SymbolAndOffset{text.substr(0, plus), *offset} : SymbolAndOffset{text};
}

std::string find_probed_file(const std::string& name) {
  if (name.find('/') != std::string::npos || (path_exists(name) && !is_directory(name))) {
    return absolute_path(expand_home(name));
  }
  if (const auto program = find_program(name)) return absolute_path(*program);
  if (const auto library = find_system_library(name)) return *library;
  throw Error(fmt::format("Cannot find a program or library called {}", name), "give its path");
}

std::shared_ptr<const ProbedFile> ProbedFile::open(const std::string& path) {
  const UniqueFd fd = open_regular_file(path);
  if (!fd) throw os_error("cannot read " + path);
  const std::optional<ElfFile> elf = ElfFile::try_map(fd.get(), path);
  if (!elf) throw Error(path + " is not an ELF file", "name a program or a shared library");
#if defined(__aarch64__)
  const bool runs_here = elf->machine() == EM_AARCH64;
#else
  const bool runs_here = elf->machine() == EM_X86_64 || elf->machine() == EM_386;
#endif
  if (!runs_here || elf->type() == ET_REL) {
    throw Error(path + " is no program or shared library that can be probed on this CPU");
  }
  return std::make_shared<const ProbedFile>(ProbedFile{*elf});
}

UniqueFd ProbedFile::reopen() const {
  UniqueFd fd = open_regular_file(elf.name());
  struct stat now {};
  if (!fd || ::fstat(fd.get(), &now) != 0 || now.st_dev != elf.status()->st_dev ||
      now.st_ino != elf.status()->st_ino || elf.has_changed()) {
    throw Error(elf.name() + " changed while its probes were placed", "run the command again");
  }
  return fd;
}

std::vector<ElfFile> with_debug_symbols(const ElfFile& binary) {
  auto more =
      find_debug_file(DebugFileKey::of(binary, real_path(binary.name()).value_or(binary.name())));
  if (!more) more = binary.mini_debug_info();
  return more ? std::vector{binary, *more} : std::vector{binary};
}

std::vector<NamedSymbol> functions_of(const std::vector<ElfFile>& files) {
  std::vector<NamedSymbol> functions;
  for (const ElfFile& file : files) {
    for (const NamedSymbol& symbol : defined_symbols(file)) {
      if (symbol.is_function || symbol.is_ifunc) functions.push_back(symbol);
    }
  }
  return functions;
}

Error no_such_function(const std::string& name, const std::string& path,
                       const std::vector<NamedSymbol>& functions) {
  std::vector<std::string> names;
  names.reserve(functions.size());
  for (const NamedSymbol& other : functions) names.push_back(demangle_name_only(other.name));
  return Error(fmt::format("Cannot find the function {} in {}", name, path),
               suggestion(name, names,
                          "it may be inlined, or in a library; if the file is stripped, install "
                          "its debug symbols"));
}

std::uint64_t find_probe_offset(const ElfFile& binary, const std::string& site) {
  const auto [name, offset] = split_symbol_offset(site);
  std::optional<std::uint64_t> address = parse_unsigned(name);
  if (!address) {
    const NamedSymbol function = the_function(with_debug_symbols(binary), name);
    if (offset > 0 && offset >= function.size) {
      throw Error(
          fmt::format("{} is past the end of {}, which has {} bytes", site, name, function.size));
    }
    address = function.address;
  }
  const auto place = binary.offset_of(*address + offset);
  if (!place || (!binary.sections().empty() && !binary.code_section_at(*address + offset))) {
    throw Error(fmt::format("{} has no code at {}", binary.name(), site),
                "give a function's name, or the address of an instruction as objdump shows it");
  }
  return *place;
}

std::vector<std::string> kernel_function_names() {
  const std::string kallsyms = try_read_file("/proc/kallsyms").value_or("");
  std::vector<std::string> functions;
  for (const std::string_view line : split(kallsyms, '\n')) {
    const auto words = split_words(line);
    if (words.size() >= 3 && equals_ignoring_case(words[1], "t")) functions.emplace_back(words[2]);
  }
  return functions;
}

Error explain_kprobe_refusal(const std::string& symbol, int errnum) {
  const std::vector<std::string> functions = kernel_function_names();
  const auto namesakes = std::count(functions.begin(), functions.end(), symbol);
  if (namesakes == 0) {
    return Error(fmt::format("Cannot find the function {} in the kernel", symbol),
                 suggestion(symbol, functions, "it may be inlined, or its module not loaded"));
  }
  if (errnum == EADDRNOTAVAIL) {
    return Error(fmt::format("The kernel has {} functions called {}", namesakes, symbol),
                 "probe a caller with a name of its own");
  }
  return Error(
      fmt::format("The kernel does not allow a probe there in {}: {}", symbol, errno_text(errnum)),
      "probe the start of one of its callers");
}

}  // namespace oprof
