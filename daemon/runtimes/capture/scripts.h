// The frames of interpreted languages, from an interpreter's first mapping to their names:
//
//   notice(), notice_sampled()   the binary is recognised, and the BPF program is told of it
//   in the kernel                each sample gets a capture, and new code a description
//   name()                       the captured frames take the place of the interpreter's own
//
// The program is loaded when the first interpreter is seen, so other machines never pay for it.
#pragma once

#include <atomic>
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

namespace oprof {

// Safe on any thread. Only expect() and share_maps_with() block.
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

  // For a sample whose capture has a script.
  void name(const RawSample& sample, Frames& stack);
  // For other BPF programs that capture frames, before they are loaded.
  void share_maps_with(BpfObject& other);

 private:
  // All the frames of one language lie in it.
  struct Language final : CodeImage {
    explicit Language(const ScriptLanguage& given);
    [[nodiscard]] Image describe() const override;
    [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t, Nanoseconds) const override {
      return std::nullopt;
    }

    const ScriptLanguage traits;
    const std::shared_ptr<const RuntimeFunction> unreadable;
  };
  struct Sighting {
    std::uint32_t pid = 0;
    Mapping mapping;
  };
  using File = CaptureProgram::File;

  // These three throw Error, and can hang.
  CaptureProgram& program();
  [[nodiscard]] std::optional<File> recognise(const struct stat& status,
                                              const ParsedBinary& binary) const;
  void look_at(const Sighting& sighting);

  [[nodiscard]] bool is_likely(std::string_view path) const;
  void post(const Sighting& sighting);
  Language* language_of(unsigned number);
  void read_descriptions();  // With `codes_mutex_` held.

  ImageWorkers& workers_;
  const Bytes code_;
  const bool may_capture_;
  std::deque<Language> languages_;

  std::mutex loading_mutex_;
  std::optional<CaptureProgram> program_;
  std::optional<Error> load_failure_;
  std::atomic<bool> loaded_ = false;

  std::mutex mutex_;
  std::vector<Sighting> sightings_;
  std::map<std::tuple<dev_t, ino_t, WallTime>, std::optional<File>> files_;  // Looked at lately.

  std::mutex codes_mutex_;
  ScriptCodes codes_;
};

}  // namespace oprof
