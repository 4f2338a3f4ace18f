#include "libop/image/debuginfo/image_finder.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "libop/base/files.h"
#include "libop/image/debug_files.h"
#include "libop/image/debuginfo/dwarf_index.h"
#include "libop/image/debuginfo/go_index.h"
#include "libop/image/debuginfo/image_locator.h"
#include "libop/image/elf_symbols.h"
#include "libop/image/packed_copy.h"
#include "libop/image/symbol_table.h"

namespace oprof {
namespace {

// Where kallsyms has no _text, _stext was recorded. The kernel moves by megabytes, so the right
// one of the two gives the rounder number.
std::uint64_t kernel_shift(const ElfFile& vmlinux, std::uint64_t text_start) {
  std::optional<std::uint64_t> shift;
  const auto consider = [&](std::uint64_t link_address) {
    const std::uint64_t candidate = text_start - link_address;
    if (!shift || std::countr_zero(candidate) > std::countr_zero(*shift)) shift = candidate;
  };
  const ElfSymbols symbols(vmlinux, SHT_SYMTAB);
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols.at(index);
    const std::string_view name = symbol.name;
    if (name == "_text" || name == "_stext") consider(symbol.address);
  }
  for (const char* name : {".head.text", ".text"}) {
    const ElfSection* section = vmlinux.section(name);
    if (symbols.size() == 0 && section != nullptr) consider(section->address);
  }
  return shift.value_or(0);
}

bool is_generated(const Image& image) {
  return image.kind == ImageKind::kJit || image.kind == ImageKind::kAnonymous ||
         image.kind == ImageKind::kBpf;
}

std::string build_id_remark(const Image& image) {
  return image.build_id.empty() ? "" : " (build id " + image.build_id + ")";
}

std::string why_no_linked_file(const Image& image, const ImageLocator& locator) {
  const std::vector<std::string> places =
      debug_file_candidates({image.path, "", {image.debuglink}});
  const auto taken = std::ranges::find_if(places, path_exists);
  return locator.why_unfit(taken != places.end() ? *taken : "");
}

ElfFile elf_of_code(const Image& image, std::uint64_t address, std::string_view code) {
  const struct {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
  } headers{{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
             .e_type = ET_EXEC,
             .e_machine = image.machine,
             .e_phoff = sizeof(Elf64_Ehdr),
             .e_phnum = 1},
            {.p_type = PT_LOAD,
             .p_flags = PF_X,
             .p_offset = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
             .p_vaddr = address,
             .p_filesz = code.size()}};
  return ElfFile::own(std::string(text_of(std::as_bytes(std::span(&headers, 1)))).append(code),
                      image.path);
}

// A whole copy becomes the binary again.
UniqueFd unpacked_file(const ElfFile& copy, const struct stat& packed, const std::string& path) {
  UniqueFd fd(::memfd_create("oprof-copy", MFD_CLOEXEC));
  if (!fd) throw os_error("cannot unpack " + path);
  if (copy.present().empty()) {
    write_all(fd.get(), text_of(copy.bytes()), path);
  } else {
    write_packed_copy(copy, fd.get(), path);
  }
  ::fchmod(fd.get(), packed.st_mode & ALLPERMS);
  ::lseek(fd.get(), 0, SEEK_SET);
  return fd;
}

}  // namespace

ImagePart ImagePart::of(const ElfFile& file, std::string kept_name) {
  const struct stat* status = file.status();
  return {
      file.name(), std::move(kept_name),
      status != nullptr ? std::optional(std::pair(status->st_dev, status->st_ino)) : std::nullopt};
}

UniqueFd ImagePart::open() const {
  UniqueFd fd = open_regular_file(path);
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0) throw os_error("cannot read " + path);
  if (unpacked) return unpacked_file(*unpacked, status, path);
  if (inode && *inode != std::pair(status.st_dev, status.st_ino)) {
    throw Error(path + " was replaced after it was checked", "run the command again");
  }
  return fd;
}

Binary::Binary(Image image, ImageLocator& locator) : image_(std::move(image)), locator_(locator) {}
Binary::Binary(Image image, ImageLocator& locator, std::uint64_t address, std::string_view code)
    : image_(std::move(image)), locator_(locator), file_(elf_of_code(image_, address, code)) {}
Binary::~Binary() = default;

const ElfFile* Binary::file() {
  if (!file_) file_ = locator_.find_binary(image_);
  return *file_ ? &**file_ : nullptr;
}

const ElfFile* Binary::debug_file() {
  if (!debug_file_) {
    debug_file_ = locator_.find_debug_file(image_, [this] { return file(); });
    if (*debug_file_ && file() != nullptr) (*debug_file_)->move_to(*file());
  }
  return *debug_file_ ? &**debug_file_ : nullptr;
}

DwarfIndex* Binary::dwarf() {
  if (!dwarf_) {
    const ElfFile* source = file() != nullptr && file()->has_dwarf() ? file() : debug_file();
    dwarf_.emplace();
    if (source != nullptr && source->has_dwarf()) {
      *dwarf_ =
          std::make_unique<DwarfIndex>(*source, DwarfCompanions(locator_, image_, source->name()));
    }
  }
  return dwarf_->get();
}

GoIndex* Binary::go() {
  if (!go_) {
    std::optional<GoLines> lines = file() != nullptr ? GoLines::find(*file()) : std::nullopt;
    go_ = lines ? std::make_unique<GoIndex>(std::move(*lines)) : nullptr;
  }
  return go_->get();
}

bool Binary::has_lines() { return go() != nullptr || (dwarf() != nullptr && !dwarf()->empty()); }

// Go's table comes first, so that a copy without the DWARF gives the same answers.
template <typename Ask>
auto Binary::look_up(std::uint64_t address, Ask ask) {
  using Answer = decltype(ask(*go(), address));
  if (go() != nullptr && go()->tells_of(address)) return ask(*go(), address);
  return dwarf() != nullptr ? ask(*dwarf(), link_address(address)) : Answer();
}

bool Binary::is_packed_copy() {
  return file() != nullptr && file()->name().ends_with(kPackedCopySuffixes[0]) &&
         locator_.is_kept_copy(file()->name());
}

std::uint64_t Binary::load_bias() {
  if (image_.kind == ImageKind::kModule) return image_.text_start;
  if (image_.kind != ImageKind::kKernel || image_.text_start == 0) return 0;
  if (!load_bias_) {
    const ElfFile* vmlinux = file() != nullptr ? file() : debug_file();
    load_bias_ = vmlinux != nullptr ? kernel_shift(*vmlinux, image_.text_start) : 0;
  }
  return *load_bias_;
}

Bytes Binary::code(std::uint64_t address, std::uint64_t size) {
  if (file() == nullptr) return {};
  const Bytes rest = file()->bytes_at(link_address(address));
  return rest.first(std::min<std::uint64_t>(size, rest.size()));
}

SourceLine Binary::line_at(std::uint64_t address) {
  return look_up(address, [](auto& index, std::uint64_t at) { return index.line_at(at); });
}

std::vector<SourceFrame> Binary::frames_at(std::uint64_t address) {
  return look_up(address, [](auto& index, std::uint64_t at) { return index.frames_at(at); });
}

SourceLine Binary::function_line(std::uint64_t address) {
  return look_up(address, [](auto& index, std::uint64_t at) { return index.function_line(at); });
}

std::string Binary::source_md5(std::string_view source) {
  // Only DWARF has them, and it has given no file unless it was read.
  return dwarf_ && *dwarf_ ? (*dwarf_)->source_md5(source) : "";
}

std::optional<Error> Binary::check_placement(const Symbol& function) {
  if (!image_.in_kernel() || function.name.empty() || file() == nullptr) return std::nullopt;
  if (!kernel_functions_) {
    kernel_functions_.emplace();
    for (const NamedSymbol& symbol : defined_symbols(*file())) {
      kernel_functions_->emplace(symbol.name, symbol.address);
    }
  }
  const auto [first, last] = kernel_functions_->equal_range(function.name);
  const auto in_place = [&](const auto& each) {
    return each.second == link_address(function.start);
  };
  if (first == last || std::any_of(first, last, in_place)) return std::nullopt;
  return Error("functions lay elsewhere in the running kernel than they do in " + file()->name(),
               "give the file of the very build that ran");
}

Error Binary::why_no_file() {
  if (image_.kind == ImageKind::kUnmapped) return Error("some samples lie in no known mapping");
  if (image_.kind == ImageKind::kOpaque)
    return Error(image_.path + " is in no file of this machine");
  if (is_generated(image_)) {
    return Error(image_.path + " is code that was generated at run time, which is not kept",
                 image_.kind == ImageKind::kBpf
                     ? ""
                     : "have its runtime write a jitdump that anybody may read");
  }
  if (image_.kind == ImageKind::kFile && image_.fault == ImageFault::kNone &&
      image_.file_size == 0 && image_.content_id.empty() && image_.build_id.empty()) {
    return Error(
        "the tool that counted gave only names and lines for " + image_.path,
        "callgrind gives instructions with --dump-instr=yes, if the binary is still in place");
  }
  if (image_.kind == ImageKind::kKernel) {
    return Error("no vmlinux of the kernel that ran was found" + build_id_remark(image_),
                 "install its debug package (linux-image-RELEASE-dbg or kernel-debuginfo), or "
                 "give it with --image-path=FILE");
  }
  if (image_.kind == ImageKind::kModule) {
    return Error("no file of the module " + image_.path + " was found" + build_id_remark(image_),
                 "give the directory that holds its .ko with --image-path=DIR");
  }
  if (image_.fault != ImageFault::kNone) {
    return Error(image_.path + " could not be read while it was profiled",
                 "see `opreport --quality` for the cause");
  }
  if (std::optional<Error> fault = locator_.fault_of_copy(image_)) return *fault;
  const bool replaced = !image_.in_container && path_exists(image_.path);
  return Error(
      fmt::format("{} {}, and the session has no copy of the version that ran{}", image_.path,
                  replaced ? "has changed" : "could not be found", build_id_remark(image_)),
      "give a directory that holds that version with --image-path=DIR, or profile it again");
}

Error Binary::why_no_code(std::uint64_t address) {
  if (file() == nullptr) return why_no_file();
  if (file()->present().empty()) {
    return Error(fmt::format("{} has no code at {:#x}", file()->name(), link_address(address)));
  }
  return Error(fmt::format("{} is gone or has changed, and what was kept of it lacks the code at "
                           "{:#x}{}",
                           image_.path, link_address(address), build_id_remark(image_)),
               "give a directory that holds that version with --image-path=DIR");
}

Error Binary::why_no_lines() {
  if (file() == nullptr) return why_no_file();
  if (is_generated(image_)) {
    return Error("only the sampled instructions of " + image_.path + " have lines",
                 "ask for its source without its assembly");
  }
  if (!file()->present().empty() && file()->has_dwarf()) {
    return Error(
        image_.path +
            " is gone or has changed, and what was kept of it has no lines for the sampled code",
        "compile that code with -g, or give a directory that holds that version with "
        "--image-path=DIR");
  }
  for (const ElfFile* holder : {file(), debug_file()}) {
    if (holder == nullptr || holder->section(".debug_info") == nullptr) continue;
    return Error(
        "the debug information in " + holder->name() +
            " has no lines that can be read: a section of it is damaged or was removed",
        "give the directory of a whole debug file or unstripped build with --image-path=DIR");
  }
  if (image_.in_kernel() || image_.kind == ImageKind::kVdso) {
    return Error("the file of " + image_.path + " has no debug information",
                 "install the kernel's debug package, or build it with CONFIG_DEBUG_INFO");
  }
  const std::string cause = image_.path + " has no debug information";
  if (file()->section_of_type(SHT_SYMTAB) != nullptr && image_.debuglink.empty()) {
    return Error(cause, "compile it with -g and profile it again");
  }
  const bool packaged =
      (image_.path.starts_with("/usr/") && !image_.path.starts_with("/usr/local/")) ||
      image_.path.starts_with("/lib") || image_.path.starts_with("/bin/");
  if (!packaged && !image_.debuglink.empty()) {
    return Error(fmt::format("{}{}: its debug file {} {}", cause, build_id_remark(image_),
                             image_.debuglink, why_no_linked_file(image_, locator_)),
                 "give the directory that holds it with --image-path=DIR");
  }
  if (!packaged) {
    return Error(cause + build_id_remark(image_),
                 "compile it with -g and do not strip it, or give the directory of its debug file "
                 "or unstripped build with --image-path=DIR");
  }
  return Error(cause + build_id_remark(image_),
               "install its debug package (-dbgsym or -debuginfo), or set DEBUGINFOD_URLS; there "
               "is no need to profile again");
}

std::vector<ImagePart> Binary::parts() {
  std::vector<ImagePart> parts =
      dwarf() != nullptr ? dwarf()->companion_files() : decltype(parts)();
  const std::string name = kept_name_of(image_);
  const bool self_sufficient = file() != nullptr && file()->has_dwarf();
  if (!self_sufficient && debug_file() != nullptr) {
    parts.insert(parts.begin(), ImagePart::of(*debug_file(), name + ".debug"));
  }
  if (file() == nullptr) return parts;
  ImagePart code = ImagePart::of(*file(), locator_.archived_name_of(image_));
  if (is_packed_copy()) code.unpacked = *file();
  if (!file()->present().empty()) code.kept_name += kPackedCopySuffixes[0];
  parts.insert(parts.begin(), std::move(code));
  return parts;
}

ImageFinder::ImageFinder(ImageSearch search)
    : locator_(std::make_unique<ImageLocator>(std::move(search))) {}
ImageFinder::ImageFinder(ImageFinder&&) noexcept = default;
ImageFinder::~ImageFinder() = default;

Binary& ImageFinder::binary(const Image& image) {
  for (auto [at, end] = binaries_.equal_range(image.path); at != end; ++at) {
    if (at->second.image() == image) return at->second;
  }
  return binaries_
      .emplace(std::piecewise_construct, std::forward_as_tuple(image.path),
               std::forward_as_tuple(image, *locator_))
      ->second;
}

Binary& ImageFinder::binary(const Image& image, const Symbol& function, std::string_view code) {
  if (code.empty()) return binary(image);
  return generated_
      .try_emplace({image.path, function.start, std::string(code)}, image, *locator_,
                   function.start, code)
      .first->second;
}

}  // namespace oprof
