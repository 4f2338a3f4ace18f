#include "daemon/runtimes/v8/known_scripts.h"

#include <fmt/format.h>

#include <charconv>
#include <iterator>

#include "libop/cfi/frame_edge.h"

namespace oprof {
namespace {

constexpr std::size_t kMostScriptBytes = 64 << 20;
constexpr std::size_t kJsEntryBytes = 512;  // With its names, roughly.

// A module is named by its URL.
std::string path_of_script(std::string_view name) {
  constexpr std::string_view kScheme = "file://";
  if (!name.starts_with(kScheme)) return std::string(name);
  std::string path;
  for (std::size_t at = kScheme.size(); at < name.size(); ++at) {
    auto byte = static_cast<unsigned char>(name[at]);
    if (byte == '%' && at + 2 < name.size()) {
      std::from_chars(name.data() + at + 1, name.data() + at + 3, byte, 16);
      at += 2;
    }
    path += static_cast<char>(byte);
  }
  return path;
}

std::size_t footprint_of(const PositionTable& positions) {
  return kJsEntryBytes + positions.capacity() * sizeof(PositionRow);
}

std::size_t footprint_of(const JsCode& code) {
  return footprint_of(code.read.positions) + code.read.instructions.size() +
         code.functions.size() * kJsEntryBytes +
         code.read.inlinings.size() * sizeof(HeapCode::Inlining);
}

}  // namespace

std::uint32_t JsFunction::line_at(SourcePosition position) const {
  if (!script_->source || position.offset < 0) return 0;
  return script_->source->line_at(position.offset) + script_->found.line_offset;
}

const std::shared_ptr<const RuntimeFunction>& JsFunction::named() {
  if (named_) return named_;
  const std::string_view owner = script_->source ? script_->source->class_at(start_) : "";
  std::string name = name_.empty() ? "(anonymous)" : name_;
  // A constructor has its class's name.
  if (!owner.empty() && owner != name) name = fmt::format("{}.{}", owner, name);
  return named_ = std::make_shared<RuntimeFunction>(RuntimeFunction::of_script(
             kJavaScript.name, std::move(name), path_of_script(script_->found.name),
             line_at({static_cast<std::int32_t>(start_)})));
}

bool JsCode::has(std::uint64_t address, std::uint32_t bytes) const {
  if (address - read.start < sizeof bytes) return true;
  ByteReader reader(bytes_of(read.instructions));
  reader.seek(address - read.start - sizeof bytes);
  return reader.read<std::uint32_t>() == bytes && reader.ok();
}

bool JsCode::is_outside_frame(std::uint64_t address) const {
  const Bytes code = bytes_of(read.instructions).subspan(address - read.start);
  return rule_at_frame_edge(code, kX86_64).kind != Rule::Kind::kUnknown;
}

JsCode* JsProcess::code_at(std::uint64_t address) {
  const auto after = codes.upper_bound(address);
  if (after == codes.begin()) return nullptr;
  JsCode& code = std::prev(after)->second;
  return address - code.read.start < code.read.instructions.size() ? &code : nullptr;
}

bool KnownScripts::take_room(std::size_t bytes) {
  if (bytes_ + bytes > kMostScriptBytes) return false;
  bytes_ += bytes;
  return true;
}

std::shared_ptr<JsScript> KnownScripts::script_for(HeapScript found, Nanoseconds now) {
  std::shared_ptr<JsScript>& script = scripts_[found.key];
  if (!script) script = std::make_shared<JsScript>();
  script->found = std::move(found);
  script->used_at = now;
  return script;
}

void KnownScripts::add_description(Bytes record, Nanoseconds now) {
  ByteReader reader(record);
  const auto header = reader.read<bpf::code_description>();
  const auto own = reader.read<bpf::v8_description>();
  HeapScript found{own.script, own.script_key, "", own.line_offset};
  if (!reader.ok() || !take_room(kJsEntryBytes)) return;
  if (header.form == bpf::kV8Source) {
    const auto known = scripts_.find(found.key);
    JsScript& script = known != scripts_.end() ? *known->second : *script_for(found, now);
    script.used_at = now;
    if (!script.source) add_source(script, {reader.take(reader.remaining()), own.source_width});
    return;
  }
  std::string name = utf8_of_js(reader.take(header.sizes[bpf::kNameText]), own.name_width);
  found.name = utf8_of_js(reader.take(header.sizes[bpf::kFileText]), own.file_width);
  PositionTable positions =
      read_positions(reader.take(reader.remaining()), own.layout.major_version);
  if (!take_room(footprint_of(positions))) return;
  std::shared_ptr<JsProcess>& process = processes_[own.process];
  if (!process) process = std::make_shared<JsProcess>(JsProcess{.description = own});
  described_.insert_or_assign(header.code, Described{{script_for(std::move(found), now),
                                                      std::move(name), header.first_line},
                                                     std::move(positions),
                                                     process,
                                                     now});
}

KnownScripts::Described* KnownScripts::described(std::uint64_t id) {
  const auto found = described_.find(id);
  return found != described_.end() ? &found->second : nullptr;
}

void KnownScripts::add_source(JsScript& script, JsSource source) {
  if (take_room(source.footprint())) script.source = std::move(source);
}

void KnownScripts::add_code(JsProcess& process, HeapCode code, Nanoseconds now) {
  std::vector<HeapFunction> functions = std::exchange(code.functions, {});
  JsCode added{.read = std::move(code), .used_at = now};
  if (!take_room(footprint_of(added) + functions.size() * kJsEntryBytes)) return;
  added.functions.reserve(functions.size());
  for (HeapFunction& function : functions) {
    added.functions.emplace_back(script_for(std::move(function.script), now),
                                 std::move(function.name), function.start);
  }
  const std::uint64_t start = added.read.start;
  if (const JsCode* earlier = process.code_at(start)) process.codes.erase(earlier->read.start);
  process.codes.erase(process.codes.lower_bound(start),
                      process.codes.lower_bound(start + added.read.instructions.size()));
  process.codes.emplace(start, std::move(added));
}

// BPF describes a function again after one age, and sends a source again after 16.
void KnownScripts::forget_old(Nanoseconds now) {
  constexpr Nanoseconds kAge = Nanoseconds{1} << bpf::kDescriptionAgeBits;
  bytes_ = 0;
  const auto is_old = [&](Nanoseconds used_at, Nanoseconds limit, std::size_t bytes) {
    if (now - used_at <= limit) bytes_ += bytes;
    return now - used_at > limit;
  };
  std::erase_if(described_, [&](const auto& each) {
    return is_old(each.second.time, 4 * kAge, footprint_of(each.second.positions));
  });
  std::erase_if(processes_, [](const auto& each) { return each.second.use_count() == 1; });
  for (const auto& [seed, process] : processes_) {
    std::erase_if(process->sought_at, [&](const auto& each) { return now - each.second > kAge; });
    std::erase_if(process->codes, [&](const auto& each) {
      return is_old(each.second.used_at, 4 * kAge, footprint_of(each.second));
    });
  }
  std::erase_if(scripts_, [&](const auto& each) {
    const JsScript& script = *each.second;
    return is_old(each.second.use_count() > 1 ? now : script.used_at, 17 * kAge,
                  kJsEntryBytes + (script.source ? script.source->footprint() : 0));
  });
}

}  // namespace oprof
