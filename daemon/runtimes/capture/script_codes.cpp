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

void append_character(std::string& text, std::uint32_t code) {
  // This is how Python keeps the bytes of a file name that are not UTF-8.
  if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
    text += static_cast<char>(code);
    return;
  }
  const int followers = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xff80 >> followers | code >> 6 * followers);
  for (int shift = 6 * (followers - 1); shift >= 0; shift -= 6) {
    text += static_cast<char>(0x80 | (code >> shift & 0x3f));
  }
}

std::string take_script_text(ByteReader& record, bpf::script_text place) {
  ByteReader characters(record.take(place.size));
  std::string text;
  if (place.width != 1 && place.width != 2 && place.width != 4) return text;
  while (characters.remaining() >= place.width) {
    append_character(text, place.width == 1   ? characters.read<std::uint8_t>()
                           : place.width == 2 ? characters.read<std::uint16_t>()
                                              : characters.read<std::uint32_t>());
  }
  return text;
}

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
    std::string name = take_script_text(reader, head.name);
    std::string file = take_script_text(reader, head.file);
    if (name.empty()) return;
    Code code{
        RuntimeFunction::of_script(language.name, std::move(name), std::move(file),
                                   head.first_line),
        language.read_lines(reader.take(reader.remaining()), head.line_format, head.first_line)};
    bytes_ += footprint_of(description, code.lines);
    known = by_description_.emplace(std::move(description), std::make_shared<Code>(std::move(code)))
                .first;
  }
  by_id_[head.code] = {known->second, now};
}

FrameName ScriptCodes::name_of(const bpf::script_frame& frame) const {
  const auto described = by_id_.find(frame.code);
  if (described == by_id_.end()) return {};
  const std::shared_ptr<const Code>& code = described->second.code;
  const auto after =
      std::ranges::upper_bound(code->lines, frame.instruction, {}, &ScriptLine::instruction);
  return {
      .function = {code, &code->function},
      .line = after == code->lines.begin() ? code->function.first_line : std::prev(after)->line};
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
