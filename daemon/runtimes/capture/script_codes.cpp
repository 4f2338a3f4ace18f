#include "daemon/runtimes/capture/script_codes.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace oprof {
namespace {

constexpr std::size_t kMostCodeIds = 1 << 19;
constexpr std::size_t kMostCodeBytes = 64 << 20;
// Code in use is described again by then, and no sample waits for longer than the rest.
constexpr Nanoseconds kCodeLinger = (Nanoseconds{1} << bpf::kDescriptionAgeBits) + 30 * kSecond;

std::size_t footprint_of(const std::string& description, const std::vector<ScriptLine>& lines) {
  return 256 + 2 * description.size() + lines.capacity() * sizeof(ScriptLine);
}

}  // namespace

void ScriptCodes::add(Bytes record, const ScriptLanguage& language, Nanoseconds now) {
  ByteReader reader(record);
  const auto head = reader.read<bpf::code_description>();
  if (!reader.ok() || (by_id_.size() >= kMostCodeIds && !by_id_.contains(head.code))) return;
  std::string description(text_of(record.subspan(sizeof head.code)));
  auto known = by_description_.find(description);
  if (known == by_description_.end()) {
    if (bytes_ > kMostCodeBytes) return;
    DescribedCode described{head.form, head.first_line};
    described.scope = text_of(reader.take(head.sizes[bpf::kScopeText]));
    described.name = text_of(reader.take(head.sizes[bpf::kNameText]));
    described.file = text_of(reader.take(head.sizes[bpf::kFileText]));
    described.line_table = reader.take(reader.remaining());
    ScriptCode read = language.read_code(described);
    if (read.name.empty()) return;
    has_lacked_scopes_ |= read.lacks_scope;
    Code code{std::make_shared<RuntimeFunction>(RuntimeFunction::of_script(
                  language.name, std::move(read.name), std::move(read.file), head.first_line)),
              std::move(read.lines), read.lacks_scope ? Scope::kLacking : Scope::kSettled};
    bytes_ += footprint_of(description, code.lines);
    known = by_description_.emplace(std::move(description), std::make_shared<Code>(std::move(code)))
                .first;
  }
  by_id_[head.code] = {known->second, now};
}

FrameName ScriptCodes::name_of(const bpf::script_frame& frame) const {
  const auto described = by_id_.find(frame.code);
  if (described == by_id_.end()) return {};
  const Code& code = *described->second.code;
  if (code.lines.empty()) {
    return {.function = code.function, .line = static_cast<std::uint32_t>(frame.position)};
  }
  const auto after =
      std::ranges::upper_bound(code.lines, frame.position, {}, &ScriptLine::instruction);
  return {.function = code.function,
          .line = after == code.lines.begin() ? code.function->first_line : std::prev(after)->line};
}

bool ScriptCodes::awaits_source(const bpf::script_frame& frame, std::uint32_t pid,
                                const ScriptLanguage& language) {
  const auto described = by_id_.find(frame.code);
  if (described == by_id_.end()) return false;
  const std::shared_ptr<Code>& code = described->second.code;
  if (code->scope == Scope::kLacking) {
    code->scope = Scope::kSought;
    const std::string& file = code->function->file;
    wanted_.try_emplace({pid, file}, WantedSource{pid, file, &language})
        .first->second.codes.push_back(code);
  }
  return code->scope == Scope::kSought;
}

std::vector<ScriptCodes::WantedSource> ScriptCodes::take_wanted_sources() {
  std::vector<WantedSource> sources;
  for (auto& [key, source] : std::exchange(wanted_, {})) sources.push_back(std::move(source));
  return sources;
}

// A source that has been edited since is believed only where it has that name on that line.
void ScriptCodes::WantedSource::settle(const ScriptDefinitions& definitions) const {
  for (const std::shared_ptr<Code>& code : codes) {
    const RuntimeFunction& plain = *code->function;
    const auto found = definitions.find({plain.first_line, plain.code.name});
    if (std::exchange(code->scope, Scope::kSettled) == Scope::kSought &&
        found != definitions.end()) {
      code->function = std::make_shared<RuntimeFunction>(
          RuntimeFunction::of_script(plain.language, found->second, plain.file, plain.first_line));
    }
  }
}

void ScriptCodes::forget_old(Nanoseconds now) {
  std::erase_if(by_id_, [&](const auto& entry) { return now - entry.second.time > kCodeLinger; });
  std::erase_if(by_description_, [&](const auto& entry) {
    const bool unused = entry.second.use_count() == 1;
    if (unused) bytes_ -= footprint_of(entry.first, entry.second->lines);
    return unused;
  });
}

}  // namespace oprof
