#include "events/timed_calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "events/code_flow.h"
#include "events/probe_site.h"
#include "libop/base/text.h"
#include "libop/image/demangle.h"
#include "libop/image/function_names.h"
#include "libop/image/go_functions.h"

namespace oprof {
namespace {

// When one is called, the calls above its caller last until then, and those below are over.
constexpr std::string_view kUnwindingFunctions[] = {
    "__cxa_throw", "__cxa_rethrow", "__cxa_begin_catch", "_Unwind_RaiseException", "_Unwind_Resume",
    "longjmp",     "_longjmp",      "siglongjmp",        "__longjmp_chk"};
// A longjmp comes back from one of these.
constexpr std::string_view kSetjmpFunctions[] = {"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"};

constexpr std::string_view kStubSuffix = "@plt";

// The compiler's copies of a function for some of its callers go by its name too.
bool is_function_called(const std::string& glob, std::string_view symbol) {
  const auto matches = [&](const std::string& name) {
    return name == glob || glob_matches(glob, name);
  };
  if (matches(std::string(symbol))) return true;
  if (symbol.find(".part.") != std::string_view::npos) return false;
  for (const std::string_view copy : {".constprop.", ".isra.", ".lto_priv.", ".llvm."}) {
    symbol = symbol.substr(0, symbol.find(copy));
  }
  if (!symbol.starts_with('_')) return matches(std::string(symbol));
  return matches(glob.find('(') != std::string::npos ? demangle(symbol)
                                                     : demangle_name_only(symbol));
}

void check_matches(std::size_t matches, std::size_t most, const EventSpec& spec) {
  if (matches <= most) return;
  throw Error(fmt::format("{} functions in {} match {}, and the most is {}", matches, spec.words[0],
                          spec.words[1], most),
              "give a narrower glob");
}

std::uint16_t flags_for_all_in(const ElfFile& file) {
  return file.is_64_bit() ? 0 : bpf::kSiteIs32Bit;
}

class CallPlanner {
 public:
  explicit CallPlanner(const EventSpec& spec)
      : spec_(spec),
        plan_{.file = ProbedFile::open(spec.words[0])},
        files_(with_debug_symbols(plan_.file->elf)),
        flow_(files_) {}

  ProbePlan plan() && {
    const ElfFile& binary = files_.front();
    const auto own = binary.is_64_bit() ? CallingConvention::kC : CallingConvention::kC32;
    for (const CallingConvention convention : {own, CallingConvention::kGo}) {
      plan_.values.emplace_back(spec_, argument_fields(convention, /*with_result=*/true));
    }
    std::vector<NamedSymbol> functions;
    std::string glob = spec_.words[1];
    times_stubs_ = glob.ends_with(kStubSuffix);
    if (times_stubs_) {
      glob.resize(glob.size() - kStubSuffix.size());
      for (const PltStub& stub : find_plt_stubs(binary)) {
        if (!stub.target.empty()) functions.push_back({stub.target, stub.start, stub.size, true});
      }
    } else {
      functions = functions_of(files_);
      add_go_functions(functions);
    }
    std::map<std::uint64_t, std::vector<NamedSymbol>> matches;  // With their aliases.
    for (const NamedSymbol& function : functions) {
      if (is_split_off(function.name) && !in_go_.contains(function.address)) continue;
      if (is_function_called(glob, function.name)) matches[function.address] = {function};
    }
    if (matches.empty()) throw no_such_function(spec_.words[1], binary.name(), functions);
    check_matches(matches.size(), kMostProbedFunctions, spec_);
    for (const NamedSymbol& function : functions) {
      const auto match = matches.find(function.address);
      if (match != matches.end()) match->second.push_back(function);
    }
    for (const auto& [address, aliases] : matches) add_function(aliases);
    if (plan_.functions.empty()) {
      throw Error("Cannot time " + plan_.left_out.front(),
                  "time a program's calls of it, as in calls:./app:NAME@plt, or time a caller");
    }
    for (const auto& [place, site] : exits_) plan_.sites.push_back(site);
    return std::move(plan_);
  }

 private:
  void add_go_functions(std::vector<NamedSymbol>& functions) {
    const ElfFile& binary = files_.front();
    if (!is_go_binary(binary)) return;
    for (const GoFunction& function : go_functions(binary)) {
      if (function.frame_sizes.empty()) continue;
      in_go_.insert(function.start);
      functions.push_back({function.name, function.start, function.size, true});
    }
    if (in_go_.empty() || !binary.is_64_bit()) {
      throw Error("Cannot time calls in this Go program",
                  "build it for 64 bits, with Go 1.18 or later");
    }
  }

  void add_function(const std::vector<NamedSymbol>& aliases) {
    const NamedSymbol& symbol = aliases.front();
    const auto leave_out = [&](std::string_view reason) {
      plan_.left_out.push_back(fmt::format("{}: {}", demangle(symbol.name), reason));
    };
    if (symbol.is_ifunc) return leave_out("it only picks an implementation when a program starts");
    const auto is_go_assembly = [](const NamedSymbol& it) { return it.name.ends_with(".abi0"); };
    if (std::ranges::any_of(aliases, is_go_assembly)) return leave_out("it is Go's assembly");
    const bool in_go = in_go_.contains(symbol.address);
    const std::optional<CallBounds> bounds =
        times_stubs_ ? CallBounds{.entry = symbol.address, .jumps_away = {symbol.address}}
                     : flow_.bounds_of(symbol.address, plan_.values[0].reads_arguments());
    if (!bounds) return leave_out("it has instructions that cannot be followed or probed");

    const auto site_at = [&](std::uint64_t address, int kind) {
      const int flags = kind | flags_for_all_in(files_.front()) | (in_go ? bpf::kSiteInGo : 0);
      return ProbeSite{files_.front().offset_of(address).value_or(0),
                       static_cast<std::uint16_t>(flags)};
    };
    ProbeSite entry = site_at(bounds->entry, bpf::kSiteEnters);
    entry.stack_shift = bounds->pushed;
    entry.function = static_cast<std::uint16_t>(plan_.functions.size());
    entry.values = in_go ? 1 : 0;
    // The kernel runs two probes of one instruction in no stated order, so the entry does for both.
    const auto add_exit = [&](std::uint64_t address, int kind) {
      if (address == bounds->entry) {
        entry.flags |= kind;
      } else {
        exits_.try_emplace(address, site_at(address, kind));
      }
    };
    for (const std::uint64_t address : bounds->returns) add_exit(address, bpf::kSiteReturns);
    for (const std::uint64_t address : bounds->jumps_away) add_exit(address, bpf::kSiteJumps);
    plan_.sites.push_back(entry);
    ProbedFunction function{{}, bounds->loops_to_entry, !bounds->jumps_away.empty()};
    function.names.reserve(aliases.size());
    for (const NamedSymbol& alias : aliases) function.names.emplace_back(alias.name);
    plan_.functions.push_back(std::move(function));
  }

  const EventSpec& spec_;
  ProbePlan plan_;
  std::vector<ElfFile> files_;
  CodeFlow flow_;
  bool times_stubs_ = false;
  std::set<std::uint64_t> in_go_;
  std::map<std::uint64_t, ProbeSite> exits_;  // Functions share those of code that they jump to.
};

// From the stack pointer after a return to that before it.
std::int16_t shift_after_return(std::uint8_t word_size) {
#if defined(__aarch64__)
  word_size = 0;
#endif
  return static_cast<std::int16_t>(-word_size);
}

}  // namespace

ProbePlan plan_calls_in_file(const EventSpec& spec) { return CallPlanner(spec).plan(); }

// The kernel's own return probes are safe there: it neither throws nor moves stacks.
ProbePlan plan_calls_in_kernel(const EventSpec& spec) {
  ProbePlan plan;
  plan.values.emplace_back(spec, argument_fields(CallingConvention::kC, /*with_result=*/true));
  std::map<std::string, int> matches;
  for (const std::string& name : kernel_function_names()) {
    const bool is_padding = name.starts_with("__pfx_") || name.starts_with("__cfi_");
    if (!is_padding && !is_split_off(name) && is_function_called(spec.words[1], name))
      ++matches[name];
  }
  if (matches.empty()) throw explain_kprobe_refusal(spec.words[1], ENOENT);
  check_matches(matches.size(), kMostKernelFunctions, spec);
  for (const auto& [name, namesakes] : matches) {
    if (namesakes > 1) {
      plan.left_out.push_back(fmt::format("{}: {} functions have that name", name, namesakes));
      continue;
    }
    const auto function = static_cast<std::uint16_t>(plan.functions.size());
    plan.functions.push_back({{name}});
    // The later probe runs first, and the entry must see the return address before it is replaced.
    plan.sites.push_back({0, bpf::kSiteReturns, shift_after_return(8), function});
    plan.sites.push_back({0, bpf::kSiteEnters, 0, function});
  }
  if (plan.functions.empty()) {
    throw Error("Cannot time " + plan.left_out.front(), "time a caller with a name of its own");
  }
  return plan;
}

std::vector<CallerSite> find_caller_sites(const ProbedFile& file,
                                          const std::set<std::string>& callees) {
  const ElfFile& binary = file.elf;
  CodeFlow flow({binary});
  std::map<std::uint64_t, CallerSite> sites;
  const auto add_site = [&](std::uint64_t address, int kind, std::int16_t shift,
                            const std::string& callee) {
    const auto flags = static_cast<std::uint16_t>(kind | flags_for_all_in(binary));
    sites[address] = {{binary.offset_of(address).value_or(0), flags, shift}, callee};
  };
  for (const std::string_view name : kUnwindingFunctions) {
    for (const std::uint64_t entry : flow.entries_of(name)) {
      if (flow.can_probe(entry)) add_site(entry, bpf::kSiteUnwinds, 0, "");
    }
  }
  std::map<std::uint64_t, std::string> names;
  for (const std::string& name : callees) {
    for (const std::uint64_t entry : flow.entries_of(name)) names[entry] = name;
  }
  for (const std::string_view name : kSetjmpFunctions) {
    for (const std::uint64_t entry : flow.entries_of(name)) names[entry] = "";
  }
  std::set<std::uint64_t> entries;
  for (const auto& [entry, name] : names) entries.insert(entry);
  for (const auto& [address, entry] : flow.return_sites(entries)) {
    add_site(address, names[entry].empty() ? bpf::kSiteUnwinds : bpf::kSiteReturns,
             shift_after_return(binary.word_size()), names[entry]);
  }
  std::vector<CallerSite> all;
  all.reserve(sites.size());
  for (auto& [address, site] : sites) all.push_back(std::move(site));
  return all;
}

}  // namespace oprof
