// Valgrind's XML output, as docs/internals/xml-output-protocol4.txt of its source describes it.
#include <expat.h>

#include <algorithm>
#include <memory>

#include "control/results/formats.h"
#include "control/results/result_events.h"
#include "control/results/text_lines.h"
#include "libop/base/files.h"
#include "libop/model/checked_error.h"

namespace oprof {
namespace {

struct XmlElement {
  std::string name;
  std::string text;
  std::vector<XmlElement> children;

  // An empty one if there is none.
  const XmlElement& operator[](std::string_view wanted) const {
    static const XmlElement kNone;
    const auto found = std::ranges::find(children, wanted, &XmlElement::name);
    return found == children.end() ? kNone : *found;
  }
  [[nodiscard]] std::uint64_t number() const { return parse_unsigned(trim(text)).value_or(0); }
};

// The root's children that are whole.
std::vector<XmlElement> parse_xml(std::string_view xml) {
  constexpr std::size_t kDeepest = 16;
  constexpr std::size_t kBlock = 1 << 20;
  struct State {
    std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser;
    std::vector<XmlElement> open = std::vector<XmlElement>(1);
    // Valgrind writes paths as the bytes that they are, and any bytes are Latin-1.
  } state{{XML_ParserCreate("ISO-8859-1"), XML_ParserFree}};
  XML_Parser parser = state.parser.get();
  if (parser == nullptr) throw std::bad_alloc();
  XML_SetUserData(parser, &state);
  XML_SetElementHandler(
      parser,
      [](void* data, const XML_Char* name, const XML_Char**) {
        State& its = *static_cast<State*>(data);
        its.open.push_back({name});
        if (its.open.size() > kDeepest) XML_StopParser(its.parser.get(), XML_FALSE);
      },
      [](void* data, const XML_Char*) {
        std::vector<XmlElement>& open = static_cast<State*>(data)->open;
        open[open.size() - 2].children.push_back(std::move(open.back()));
        open.pop_back();
      });
  XML_SetCharacterDataHandler(parser, [](void* data, const XML_Char* utf8, int size) {
    std::string& text = static_cast<State*>(data)->open.back().text;
    for (int at = 0; at < size; ++at) {
      const bool is_pair = (utf8[at] & 0xfe) == 0xc2 && at + 1 < size;
      text += is_pair ? static_cast<char>(utf8[at] << 6 | (utf8[at + 1] & 0x3f)) : utf8[at];
      at += is_pair ? 1 : 0;
    }
  });
  for (std::size_t at = 0; at < xml.size(); at += kBlock) {
    const std::string_view block = xml.substr(at, kBlock);
    const bool is_last = at + kBlock >= xml.size();
    if (XML_Parse(parser, block.data(), static_cast<int>(block.size()), is_last) != XML_STATUS_OK)
      break;
  }
  if (state.open.size() > 1) return std::move(state.open[1].children);
  if (state.open[0].children.empty()) return {};
  return std::move(state.open[0].children[0].children);
}

bool is_engine_frame(const XmlElement& frame) {
  return base_name(frame["obj"].text).starts_with("vgpreload_");
}

// Valgrind replaces the allocator itself. These only pass a request on to it.
bool is_allocator_frame(const XmlElement& frame) {
  constexpr std::string_view kWrappers[] = {
      "strdup", "strndup",      "__strdup",           "__strndup",
      "wcsdup", "reallocarray", "__libc_reallocarray"};
  constexpr std::string_view kTemplates[] = {"_ZNSt15__new_allocatorI", "_ZNSt16allocator_traitsI",
                                             "_ZN9__gnu_cxx13new_allocatorI", "_ZNSaI"};
  const std::string& name = frame["fn"].text;
  const bool is_inlined_template =
      frame["file"].text.ends_with("allocator.h") || frame["file"].text == "alloc_traits.h";
  return std::ranges::count(kWrappers, name) != 0 ||
         (is_inlined_template && name.ends_with("allocate")) ||
         std::ranges::any_of(kTemplates, [&](auto start) { return name.starts_with(start); });
}

class ErrorReader {
 public:
  ErrorReader(Results& results, std::uint32_t depth)
      : results_(results),
        depth_(depth),
        errors_(results.event(exact_event(std::string(kErrorsEvent), "errors, and leaked blocks",
                                          EventKind::kChecked))) {}

  bool read(const XmlElement& document) {
    const auto pid = static_cast<std::uint32_t>(document["pid"].number());
    task_ = results_.task(document["args"]["argv"]["exe"].text, pid, pid);
    std::map<std::uint64_t, std::uint64_t> counts;
    bool has_finished = false;
    for (const XmlElement& element : document.children) {
      has_finished |= element.name == "status" && element["state"].text == "FINISHED";
      if (element.name != "errorcounts") continue;
      for (const XmlElement& pair : element.children)
        counts[pair["unique"].number()] = pair["count"].number();
    }
    for (const XmlElement& element : document.children) {
      if (element.name != "error") continue;
      const std::uint64_t count = element["xwhat"]["leakedblocks"].number();
      add_error(element, std::max<std::uint64_t>({count, counts[element["unique"].number()], 1}));
    }
    if (has_finished && document["error"].name.empty())
      results_.add({.event = errors_, .task = task_});
    return has_finished;
  }

 private:
  // With its leaf. `entry` is the engine's function that the program called, if any.
  StackId stack_of(const XmlElement& stack, std::string* entry = nullptr) {
    std::vector<LocationId> frames;
    for (const XmlElement& frame : stack.children) {
      const std::string& name = frame["fn"].text;
      if (entry != nullptr && frames.empty() && is_engine_frame(frame)) *entry = name;
      if (is_engine_frame(frame) || (frames.empty() && is_allocator_frame(frame))) continue;
      std::string file = frame["file"].text;
      if (!frame["dir"].text.empty()) file.insert(0, frame["dir"].text + "/");
      frames.push_back(
          results_.location({.image = frame["obj"].text,
                             .function = name.substr(0, name.find('@')),
                             .file = file,
                             .line = static_cast<std::uint32_t>(frame["line"].number())}));
    }
    if (frames.empty()) frames.push_back(kUnmappedLocation);
    return results_.stack(
        frames, stack.children.size() >= depth_ ? StackEnd::kDepthLimit : StackEnd::kWhole);
  }

  // A stack belongs to the text before it. drd nests some, with no text.
  void add_remarks(const XmlElement& parent, const XmlElement* own_stack, Labels& labels) {
    const auto add = [&](std::string_view text) {
      labels.emplace_back(fmt::format("{}{}", kErrorRemarkKey, labels.size()), trim(text));
    };
    bool wants_stack = false;
    for (const XmlElement& part : parent.children) {
      if (part.name.ends_with("what")) {
        add(part.name.starts_with('x') ? part["text"].text : part.text);
        wants_stack = true;
      } else if (part.name != "stack") {
        if (part.name != "suppression") add_remarks(part, nullptr, labels);
      } else if (&part != own_stack) {
        std::string title = parent.name;
        std::ranges::replace(title, '_', ' ');
        if (!std::exchange(wants_stack, false)) add(title);
        labels.back().stack = stack_of(part);
      }
    }
  }

  void add_error(const XmlElement& error, std::uint64_t occurrences) {
    std::string entry;
    const StackId stack = stack_of(error["stack"], &entry);
    const StackNode top = results_.catalog().stacks[stack];
    Labels labels = {{kErrorKindKey, error["kind"].text}};
    add_remarks(error, &error["stack"], labels);
    const bool is_leak = !error["xwhat"]["leakedbytes"].name.empty();
    if (labels.size() > 1) {
      std::string& message = labels[1].text;
      if (is_leak) {
        // "48 bytes in 2 blocks are definitely lost in loss record 1 of 3" differs in each run.
        message.erase(std::min(message.size(), message.find(" in loss record")));
        if (const std::size_t verb = message.find(" are "); verb != std::string::npos)
          message.erase(0, verb + 5);
      } else if (!entry.empty()) {
        message += ", in " + entry.substr(0, entry.find('@'));
      }
    }
    Count count{.event = errors_,
                .task = task_,
                .leaf = top.location,
                .callers = top.parent,
                .label = results_.label(labels),
                .samples = occurrences,
                .weight = occurrences};
    results_.add(count);
    if (!is_leak) return;
    Event bytes = exact_event(std::string(kLeakedBytesEvent), "leaked bytes", EventKind::kChecked);
    bytes.measure.unit = Unit::kBytes;
    count.event = results_.event(bytes);
    count.weight = error["xwhat"]["leakedbytes"].number();
    results_.add(count);
  }

  Results& results_;
  const std::uint32_t depth_;
  const EventId errors_;
  TaskId task_ = 0;
};

}  // namespace

bool read_valgrind_errors(std::string_view xml, Results& results, std::uint32_t depth) {
  return ErrorReader(results, depth).read({.children = parse_xml(xml)});
}

}  // namespace oprof
