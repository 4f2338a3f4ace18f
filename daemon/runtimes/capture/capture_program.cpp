#include "daemon/runtimes/capture/capture_program.h"

#include <unistd.h>

#include <algorithm>

#include "daemon/code/proc_files.h"
#include "libop/base/process_stat.h"

namespace oprof {

CaptureProgram::File CaptureProgram::File::of(const struct stat& status, const ParsedBinary& binary,
                                              const ScriptLanguage& language,
                                              const Interpreter& interpreter) {
  File file{{static_cast<__u32>(status.st_ino), static_cast<__u32>(status.st_size)},
            {.state_from_text = interpreter.state - binary.text_address(),
             .text_offset = binary.text_offset(),
             .page_size = static_cast<__u32>(sysconf(_SC_PAGESIZE)),
             .language = language.number}};
  std::ranges::copy(interpreter.layout, file.interpreter.layout);
  return file;
}

CaptureProgram::CaptureProgram(Bytes code)
    : object_("script frames", code), hook_(SampleHook::shared()) {
  if (!hook_) {
    throw Error("cannot record script frames: the kernel does not let BPF run at each sample",
                "use Linux 5.17 or later, built with CONFIG_DEBUG_INFO_BTF, as root outside any "
                "user namespace");
  }
  object_.resize_map("scratches", 2 * possible_cpu_count());
  object_.use_ring("script_ring");
  hook_->chain(object_);
}

void CaptureProgram::add_file(const File& file) const {
  object_.set("script_files", &file.key, &file.interpreter);
}

void CaptureProgram::add_process(std::uint32_t pid, const Mapping& mapping,
                                 const File& file) const {
  const std::optional<std::string> directory = live_thread_directory(pid);
  const std::optional<ProcessStat> status =
      directory ? read_process_stat(*directory) : std::nullopt;
  if (!status || status->text_start == 0) return;
  const bpf::program_key key{status->text_start, status->text_end, status->stack_start};
  const std::uint64_t text = mapping.start - mapping.file_offset + file.interpreter.text_offset;
  const bpf::program program{file.key, text + file.interpreter.state_from_text};
  object_.set("script_programs", &key, &program);
}

void CaptureProgram::share_maps_with(BpfObject& other) const {
  for (const char* map :
       {"script_files", "script_programs", "script_known", "script_threads", "script_ring"}) {
    other.share_map(map, object_.map_fd(map));
  }
}

}  // namespace oprof
