#include "annotate/kernel_files.h"

#include "libop/base/command_line.h"
#include "libop/base/files.h"
#include "libop/image/elf_file.h"

namespace oprof {

void add_vmlinux_option(CommandLine& command_line, ReadOptions& options) {
  command_line.option("vmlinux", 'k', "FILE", "the uncompressed kernel that ran",
                      [&options](const std::string& path) {
                        options.image_paths.push_back(ElfFile::open(path).name());
                      });
}

void use_kernel_operands(const Specification& specification, ReadOptions& options) {
  for (const auto* words : {&specification.images, &specification.library_images}) {
    for (const std::string& word : *words) {
      if ((base_name(word).starts_with("vmlinux") || word.ends_with(".ko")) && path_exists(word)) {
        options.image_paths.push_back(word);
      }
    }
  }
}

}  // namespace oprof
