#include "daemon/unwind/locator.h"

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

Site Locator::in_process(std::uint64_t address, Loaded needed) {
  if (last_mapping_ == nullptr || address < last_mapping_->start || address >= last_mapping_->end) {
    last_mapping_ = space_.find(address);
  }
  return last_mapping_ != nullptr ? in_mapping(*last_mapping_, address, needed) : Site{};
}

Site Locator::in_mapping(const Mapping& mapping, std::uint64_t address, Loaded needed) {
  const MappedCode::Findings* findings = mapping.code->findings();
  if (findings == nullptr) return not_ready();
  if (!findings->image) return in_memory(mapping, address, needed);
  FileImage& image = findings->image->latest();
  if (!is_loaded(image, mapping, needed)) return not_ready();
  if (mapping.code->anonymous) {
    const Digest* digest = image.digest();
    if (digest == nullptr) return in_memory(mapping, address, needed);
    return {{&image, digest->text_address() + (address - findings->text_start)},
            image.digest(Loaded::kRules)};
  }
  if (mapping.code->may_be_generated && !image.is_elf()) return in_memory(mapping, address, needed);
  return in_file(image, mapping, address - mapping.start + mapping.file_offset, needed);
}

Site Locator::in_file(FileImage& image, const Mapping& mapping, std::uint64_t offset,
                      Loaded needed) {
  if (!is_loaded(image, mapping, needed)) return not_ready();
  const Digest* digest = image.digest();
  return {{&image, digest != nullptr ? digest->address_of(offset) : offset},
          image.digest(Loaded::kRules)};
}

Site Locator::in_memory(const Mapping& mapping, std::uint64_t address, Loaded needed) {
  using Copy = MappedCode::Copy;
  if (mapping.replaced) {
    const MappedCode::Findings* original = mapping.replaced->findings();
    if (original == nullptr) return not_ready();
    // A program is never unloaded, but a JIT may get the place of a library that was.
    const Copy copy = mapping.replaced.get() == space_.program()
                          ? Copy::kYes
                          : mapping.code->copy_of_replaced.load();
    if (copy == Copy::kYes) {
      return in_file(original->image->latest(), mapping,
                     address - mapping.start + mapping.replaced_offset, needed);
    }
    if (copy != Copy::kNo) {
      services_.files.compare_with_replaced(mapping);
      return not_ready();
    }
  }
  if (jit_ == nullptr) {
    jit_ = &services_.jit.at(sample_.pid, sample_.time);
    if (!jit_->is_ready_for(sample_.time)) unready_ = true;
  }
  return {.frame = {&jit_->image_for({mapping.start, mapping.end}), address}, .generated = true};
}

Frame Locator::in_kernel(std::uint64_t address) {
  KernelImages& kernel = services_.kernel;
  CodeImage* image = nullptr;
  if (const KernelView* view = kernel.view()) {
    image =
        view->in_text(address) ? &view->kernel() : kernel.image_outside_text(address, sample_.time);
  }
  if (image != nullptr) return {image, address};
  unready_ = true;
  return {&kernel.unnamed(), address};
}

CodeImage* Locator::application() {
  const MappedCode* program = sample_.kernel_thread ? nullptr : space_.program();
  if (program == nullptr) {
    if (!sample_.in_kernel) return nullptr;
    const KernelView* view = services_.kernel.view();
    unready_ |= view == nullptr;
    return view != nullptr ? &view->kernel() : &services_.kernel.unnamed();
  }
  const MappedCode::Findings* findings = program->findings();
  const Loaded needed = sample_.stack_depth == 0 ? Loaded::kNames : Loaded::kRules;
  if (findings == nullptr) return not_ready().frame.image;
  FileImage& image = findings->image->latest();
  return is_loaded(image, {}, needed) ? &image : not_ready().frame.image;
}

}  // namespace oprof
