#pragma once

#include <string>
#include <string_view>

#include "libop/base/text.h"
#include "libop/cfi/call_frames.h"
#include "libop/image/elf_file.h"
#include "tests/support/shell.h"

namespace oprof::test {

// The C library that this compiler links with, or nothing.
inline std::string c_library_of(const std::string& compiler) {
  const std::string path(trim(run(compiler + " -print-file-name=libc.so.6").out));
  return path.starts_with('/') ? path : "";
}

struct Library {
  explicit Library(const std::string& path, const char* name = ".eh_frame")
      : file(ElfFile::open(path)),
        cpu(*architecture_of(file.machine())),
        frames({file.content(*file.section(name)), file.section(name)->address,
                std::string_view(name) == ".debug_frame", cpu.word_size}) {}

  ElfFile file;
  Architecture cpu;
  CallFrames frames;
};

}  // namespace oprof::test
