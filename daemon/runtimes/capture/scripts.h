// The frames of interpreted languages, from an interpreter's first mapping to their names:
//
//   notice(), notice_sampled()   the binary is recognised, and the BPF program is told of it
//   in the kernel                each sample gets a capture, and new code a description
//   name()                       the captured frames take the place of the interpreter's own
//
// A language's reader is loaded when its interpreter is first seen, so other machines never pay.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "daemon/binaries/file_image.h"
#include "daemon/runtimes/capture/capture_program.h"
#include "daemon/runtimes/capture/script_codes.h"
#include "daemon/runtimes/capture/script_namer.h"

namespace oprof {

// Safe on any thread. Only expect() and follow() block.
class Scripts {
 public:
  // `code` is the BPF object that captures all those languages.
  Scripts(ImageWorkers& workers, Bytes code, const std::vector<ScriptLanguage>& languages);

  // Before a command starts: says if it or its #! line names an interpreter, and gets ready.
  bool expect(const std::string& command);
  void notice(const MapRecord& record, const Mapping& mapping);
  // A binary with runtime symbols has been read. If it cannot be captured, a notice says why.
  void notice_sampled(FileImage& image);
  // These two are as in ImageRegistry. The first is due after the files'.
  void dispatch();
  void forget_unused();

  // The next five are for a sample whose capture has a script. This is 0 for some languages.
  static std::uint64_t interpreter_code(const RawSample& sample);
  // As in a ScriptLanguage.
  std::span<const Rule> compiled_rules(const RawSample& sample, const ParsedBinary& interpreter,
                                       const MappedCode& memory);
  bool keeps_frame_pointers(const RawSample& sample);
  // These two are as in a ScriptNamer. `interpreter` is what lies at interpreter_code().
  void prepare(const RawSample& sample);
  bool name(const RawSample& sample, const Frame& interpreter, Frames& stack, bool may_wait);
  // As in CaptureProgram. Null if that fails, and a notice says why.
  std::shared_ptr<void> follow(const BpfObject& object, const bpf_link* iterator);

 private:
  // All the frames of one language lie in it.
  struct Language final : CodeImage {
    Language(const ScriptLanguage& given, ImageWorkers& workers);
    [[nodiscard]] Image describe() const override;
    [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t, Nanoseconds) const override {
      return std::nullopt;
    }

    const ScriptLanguage traits;
    const std::shared_ptr<const RuntimeFunction> unreadable;
    const std::unique_ptr<ScriptNamer> namer;  // Null for most.
  };
  struct Sighting {
    std::uint32_t pid = 0;
    Mapping mapping;
  };
  using File = CaptureProgram::File;

  // These three throw Error, and can hang.
  [[nodiscard]] std::optional<File> recognise(const struct stat& status,
                                              const ParsedBinary& binary) const;
  void look_at(const Sighting& sighting);
  void add_file(const File& file);

  [[nodiscard]] const Language* likely_language(std::string_view path) const;
  void explain(const Error& error);
  void post(const Sighting& sighting);
  void post(const ScriptCodes::WantedSource& source);
  Language* language_of(unsigned number);
  void read_descriptions();  // With `codes_mutex_` held.

  ImageWorkers& workers_;
  const bool may_capture_;
  std::deque<Language> languages_;
  CaptureProgram program_;

  std::mutex mutex_;
  std::vector<Sighting> sightings_;
  std::map<std::tuple<dev_t, ino_t, off_t, WallTime>, std::optional<File>>
      files_;  // Looked at lately.

  std::mutex codes_mutex_;
  ScriptCodes codes_;
};

}  // namespace oprof
