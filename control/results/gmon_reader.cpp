// gmon.out, as <sys/gmon_out.h> lays it out: histograms of addresses, and counts of calls.
#include <elf.h>

#include <algorithm>
#include <array>
#include <set>

#include "control/results/caller_graph.h"
#include "control/results/formats.h"
#include "control/results/result_events.h"
#include "control/results/text_lines.h"
#include "libop/base/files.h"
#include "libop/image/elf_symbols.h"

namespace oprof {
namespace {

struct GmonData {
  struct Arc {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    std::uint64_t calls = 0;
  };

  std::uint64_t low = 0;  // The first histogram's range.
  std::uint64_t high = 0;
  std::uint32_t rate = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ticks;  // With their addresses.
  std::vector<Arc> arcs;
};

// The file does not state the size of its addresses. Nothing if that one does not fit.
std::optional<GmonData> parse_gmon(Bytes bytes, std::size_t word) {
  constexpr std::size_t kHeaderSize = 20;
  enum : std::uint8_t { kHistogramTag, kArcTag };
  ByteReader reader(bytes);
  reader.skip(kHeaderSize);
  GmonData data;
  while (!reader.at_end()) {
    const auto tag = reader.read<std::uint8_t>();
    const std::uint64_t from = reader.word(word);
    const std::uint64_t to = reader.word(word);
    const auto count = reader.read<std::uint32_t>();
    if (tag == kArcTag) {
      data.arcs.push_back({from, to, count});
      continue;
    }
    const auto rate = reader.read<std::uint32_t>();
    const std::string_view unit = text_of(reader.take(16));
    if (!reader.ok() || tag != kHistogramTag || to < from || rate == 0 || rate > kSecond)
      return std::nullopt;
    if (!unit.starts_with("seconds")) return std::nullopt;
    if (data.rate == 0) std::tie(data.low, data.high, data.rate) = std::tie(from, to, rate);
    for (std::uint32_t bin = 0; bin < count && reader.ok(); ++bin) {
      const auto ticks = reader.read<std::uint16_t>();
      if (ticks == 0) continue;
      // Its middle, since its start is rounded down, perhaps into the function before.
      const long double offset = static_cast<long double>(to - from) * (bin + 0.5L) / count;
      data.ticks.emplace_back(from + static_cast<std::uint64_t>(offset), ticks);
    }
  }
  if (!reader.ok() || data.rate == 0) return std::nullopt;
  return data;
}

// With -pg, a program's histogram runs from its start to its symbol `etext`, rounded up.
bool is_writer_of(const GmonData& data, const std::string& path) {
  const std::optional<ElfFile> file = ElfFile::try_open(path);
  if (!file) return false;
  const ElfSymbols symbols(*file, SHT_SYMTAB);
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    if (std::string_view(symbol.name) == "etext") return data.high - symbol.address < 4;
  }
  return false;
}

std::string executable_of(const GmonData& data, const ResultOrigin& origin) {
  if (!origin.executable.empty()) {
    const std::optional<ElfFile> file = ElfFile::try_open(origin.executable);
    // opgprof's histograms cover only what was sampled, and start within the code.
    const bool fits = file && (is_writer_of(data, origin.executable) ||
                               (file->code_section_at(data.low) != nullptr &&
                                file->code_section_at(data.high - 1) != nullptr));
    if (fits) return real_path(origin.executable).value_or("");
    throw Error(origin.executable + " is not the program that wrote it",
                "give that very build, with its symbols, as --executable");
  }
  std::set<std::string> found;
  for (const std::string& directory : {origin.directory, absolute_path(".")}) {
    for (const std::string& name : list_directory(directory)) {
      const std::optional<std::string> path = find_program(fmt::format("{}/{}", directory, name));
      if (path && is_writer_of(data, *path)) found.insert(real_path(*path).value_or(""));
    }
  }
  if (found.size() == 1) return *found.begin();
  throw Error(fmt::format("it does not name its program, and {} beside it could have written it",
                          found.empty() ? "none" : "more than one"),
              "name the program with --executable=FILE");
}

}  // namespace

void read_gmon(std::string_view bytes, Results& results) {
  std::optional<GmonData> data = parse_gmon(bytes_of(bytes), 8);
  if (!data) data = parse_gmon(bytes_of(bytes), 4);
  if (!data) throw Error("it is cut off or damaged, or counts no seconds", kWriteItAgain);
  const std::string path = executable_of(*data, results.origin());
  // Whoever names the program vouches for it, so a later copy will do.
  const bool is_named = !results.origin().executable.empty();
  ResultBinary* binary = results.binary(path, is_named ? ElfFile::open(path).build_id() : "");
  if (binary == nullptr) {
    throw Error(
        path + " has changed since, or cannot be read",
        "run it again; or, if it is a copy of the build that ran, name it with --executable=FILE");
  }
  binary->image();
  const TaskId task = results.task(path);
  CallerGraph graph(results, {results.event(imported_timer(kSecond / data->rate))});
  const EventId calls =
      results.event(exact_event("CALLS", "calls of a function", EventKind::kImported));
  std::map<std::uint64_t, CallerGraph::Node> nodes;
  const auto node_at = [&](std::uint64_t address) {
    return nodes.try_emplace(binary->function_start(address), nodes.size()).first->second;
  };
  for (const auto& [address, ticks] : data->ticks)
    graph.add_cost(node_at(address), binary->location(address), std::array{ticks});
  for (const GmonData::Arc& arc : data->arcs) {
    // The C library rounds a call's site down, so only its function is known, as in gprof.
    const LocationId caller = binary->location(binary->function_start(arc.from));
    graph.add_call(node_at(arc.from), node_at(arc.to), caller, caller, std::array{arc.calls});
    results.add(calls, task, binary->location(binary->function_start(arc.to)),
                results.stack(stack_root(StackEnd::kDepthLimit), caller), arc.calls);
  }
  graph.add_counts(task);
}

}  // namespace oprof
