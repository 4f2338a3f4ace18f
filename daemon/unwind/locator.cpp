#include "daemon/unwind/locator.h"

#include <algorithm>
#include <span>

#include "daemon/code/capture.h"
#include "daemon/unwind/step.h"

namespace oprof {

Site Locator::not_ready() {
  unready_ = true;
  return {{&services_.files.unread(), 0}};
}

bool Locator::is_loaded(FileImage& image, const Mapping& mapping, Loaded needed) {
  if (image.has(needed)) return true;
  image.load(needed, sample_.pid, mapping.start, mapping.end);
  unready_ = true;
  return image.has(Loaded::kNames);
}

Site Locator::in_other_code(std::uint64_t address, Loaded needed) {
  for (const KnownText& text : std::span(known_.texts).first(known_.texts_found)) {
    if (!text.holds(address)) continue;
    text_ = text;
    return {{text.image, address + text.bias}, text.rules};
  }
  const Mapping* mapping = space_.find(address);
  if (mapping == nullptr) return {};
  const Site site = in_mapping(*mapping, address, needed);
  if (site.rules != nullptr && !mapping->code->may_be_generated) {
    remember_text(*mapping, address, site);
  }
  return site;
}

void Locator::remember_text(const Mapping& mapping, std::uint64_t address, const Site& site) {
  const std::uint64_t offset = address - mapping.start + mapping.file_offset;
  const LoadedSegment* segment = site.rules->segment_at(offset);
  if (segment == nullptr) return;
  const std::uint64_t into = offset - segment->file_offset;
  const std::uint64_t before = std::min(into, address - mapping.start);
  const std::uint64_t after = std::min(segment->size - into, mapping.end - address);
  text_ = {address - before, before + after, site.frame.address - address, site.frame.image,
           site.rules};
  if (known_.texts_found < known_.texts.size()) known_.texts[known_.texts_found++] = text_;
}

// The last runtime takes any process.
RuntimeProcess& Locator::runtime_process() {
  for (auto runtime = services_.runtimes.begin(); process_ == nullptr; ++runtime) {
    process_ = (*runtime)->process_of(sample_, space_);
  }
  return *process_;
}

RuntimeWalk Locator::walk_generated(const StackCopy& stack, ThreadState& thread, Frames& frames) {
  const RuntimeWalk walked = runtime_process().walk(sample_, stack, thread, frames);
  unready_ |= walked == RuntimeWalk::kMustWait;
  return walked;
}

bool Locator::has_script() const {
  return sample_.capture != nullptr && !sample_.capture->script.empty();
}

Site Locator::interpreter() {
  const std::uint64_t address = has_script() ? Scripts::interpreter_code(sample_) : 0;
  return address != 0 ? in_process(address, Loaded::kRules) : Site{};
}

std::optional<Rule> Locator::compiled_script_rule(const StackCopy& stack, const FrameState& state) {
  if (has_script() && services_.scripts.keeps_frame_pointers(sample_)) {
    if (const Mapping* code = space_.find(state.pc - (state.interrupted ? 0 : 1)))
      chained_code_ = {code->start, code->end};
    return Rule{};
  }
  const ParsedBinary* binary = interpreter().rules;
  const Mapping* memory = binary != nullptr ? space_.find(state.pc) : nullptr;
  if (memory == nullptr) return std::nullopt;
  const Mapping* home = space_.find(Scripts::interpreter_code(sample_));
  for (const Rule& rule : services_.scripts.compiled_rules(sample_, *binary, *memory->code)) {
    FrameState caller = state;
    const Mapping* code = step_by_rule(rule, stack, caller) ? nullptr : space_.find(caller.pc);
    if (code != nullptr && (code == home || !code->code->anonymous)) return rule;
  }
  return std::nullopt;
}

Rule Locator::generated_rule(std::uint64_t address, bool at_call, const Architecture& cpu) {
  RuntimeProcess& process = runtime_process();
  const std::optional<Rule> rule = at_call ? process.rule_at_call(address, sample_.time, cpu)
                                           : process.rule_at(address, sample_.time, cpu);
  if (rule) return *rule;
  unready_ = true;
  // A sample that will be unwound again goes on only to ask about all of its calls at once.
  return {may_wait_ && !at_call ? Rule::Kind::kUnusable : Rule::Kind::kUnknown};
}

Site Locator::in_mapping(const Mapping& mapping, std::uint64_t address, Loaded needed) {
  const MappedCode::Findings* findings = mapping.code->findings();
  if (findings == nullptr) return not_ready();
  if (!findings->image) return in_memory(mapping, address, needed);
  FileImage& image = findings->image->latest();
  if (!is_loaded(image, mapping, needed)) return not_ready();
  if (mapping.code->anonymous) {
    const ParsedBinary* parsed = image.parsed();
    if (parsed == nullptr) return in_memory(mapping, address, needed);
    return {{&image, parsed->text_address() + (address - findings->text_start)},
            image.parsed(Loaded::kRules)};
  }
  // Precompiled code, as in .NET's libraries or a Lisp's core, is unwound like its runtime's JIT's.
  if (!image.is_binary()) return in_memory(mapping, address, needed);
  return in_file(image, mapping, address - mapping.start + mapping.file_offset, needed);
}

Site Locator::in_file(FileImage& image, const Mapping& mapping, std::uint64_t offset,
                      Loaded needed) {
  if (!is_loaded(image, mapping, needed)) return not_ready();
  FileImage* holder = &image;
  const bool elsewhere = image.parsed() != nullptr ? image.parsed()->segment_at(offset) == nullptr
                                                   : image.fault() == ImageFault::kMalformed;
  if (FileImage* member = elsewhere ? image.member_at(offset, mapping) : nullptr) {
    if (!is_loaded(*member, mapping, needed)) return not_ready();
    // It may have been read only this moment, and turn out to be another.
    if (member != image.member_at(offset, mapping)) return in_file(image, mapping, offset, needed);
    holder = member;
  }
  const ParsedBinary* parsed = holder->parsed();
  return {{holder, parsed != nullptr ? parsed->address_of(offset) : offset},
          holder->parsed(Loaded::kRules)};
}

Site Locator::in_memory(const Mapping& mapping, std::uint64_t address, Loaded needed) {
  using Copy = MappedCode::Copy;
  if (mapping.code->is_for_uprobes) return {{&services_.opaque.uprobes}};
  if (mapping.replaced) {
    const MappedCode::Findings* original = mapping.replaced->findings();
    if (original == nullptr) return not_ready();
    // A program is never unloaded, but a JIT may get the place of a library that was.
    const Copy copy =
        space_.replaces_program_text(mapping) ? Copy::kYes : mapping.code->copy_of_replaced.load();
    if (copy == Copy::kYes) {
      return in_file(original->image->latest(), mapping,
                     address - mapping.start + mapping.replaced_offset, needed);
    }
    if (copy != Copy::kNo) {
      services_.files.compare_with_replaced(mapping);
      return not_ready();
    }
  }
  known_.has_generated_code = true;
  return {.frame = generated_frame(address), .generated = true};
}

Frame Locator::in_kernel(std::uint64_t address) {
  KernelImages& kernel = services_.kernel;
  if (const KernelView* view = kernel.view()) {
    if (view->in_text(address)) return {&view->kernel(), address};
    known_.has_generated_code = true;
    if (CodeImage* image = kernel.image_outside_text(address, sample_.time))
      return {image, address};
  }
  unready_ = true;
  return {&kernel.unnamed(), address};
}

CodeImage* Locator::application() {
  if (known_.application != nullptr && !sample_.kernel_thread) return known_.application;
  const MappedCode* program = sample_.kernel_thread ? nullptr : space_.program();
  if (program == nullptr) {
    if (!sample_.in_kernel && !sample_.kernel_thread) return nullptr;
    const KernelView* view = services_.kernel.view();
    unready_ |= view == nullptr;
    return view != nullptr ? &view->kernel() : &services_.kernel.unnamed();
  }
  const MappedCode::Findings* findings = program->findings();
  const Loaded needed = sample_.stack_depth == 0 ? Loaded::kNames : Loaded::kRules;
  if (findings == nullptr) return not_ready().frame.image;
  FileImage& image = findings->image->latest();
  if (image.has(Loaded::kRules)) return known_.application = &image;
  return is_loaded(image, {}, needed) ? &image : not_ready().frame.image;
}

}  // namespace oprof
