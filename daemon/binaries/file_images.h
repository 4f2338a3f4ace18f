#pragma once

#include <array>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/binaries/file_image.h"
#include "daemon/binaries/held_files.h"
#include "daemon/binaries/mapped_code.h"

namespace oprof {

// Every binary that is mapped or lately was. Safe on any thread.
class FileImages {
 public:
  explicit FileImages(ImageWorkers& workers);

  // What these give or take is settled at once, or some time after a later dispatch().
  std::shared_ptr<MappedCode> notice_file(const MapRecord& record);
  std::shared_ptr<MappedCode> notice_vdso(const MapRecord& record);
  // Finds out whether anonymous memory could be a binary's text, moved onto huge pages.
  std::shared_ptr<MappedCode> notice_memory(const MapRecord& record);
  void process_ended(std::uint32_t pid);
  // Settles `copy_of_replaced`, for a mapping whose code and replaced code are settled.
  void compare_with_replaced(const Mapping& mapping);

  void dispatch();
  // That does it for the copies that are due. This is for those that would wait.
  void start_copies(Nanoseconds due_by = std::numeric_limits<Nanoseconds>::max());
  // Frames may still point at images that were in use within the last few seconds.
  void forget_unused();
  // What a sample that cannot wait is charged to while its image is still being read.
  [[nodiscard]] FileImage& unread() const { return *unread_; }
  [[nodiscard]] FileTools& tools() { return tools_; }

 private:
  // All the records that name one file, since the last dispatch(). Each short process maps the C
  // library and the loader, and one look at the file answers for all of them.
  struct Batch {
    struct Use {
      std::shared_ptr<MappedCode> code;
      Nanoseconds time = 0;
      std::uint32_t pid = 0;
      std::uint64_t start = 0;
      std::uint64_t end = 0;
    };
    FileSighting file;
    std::vector<Use> uses;
  };
  struct Known {
    std::shared_ptr<FileImage> image;
    Nanoseconds last_used = 0;
    bool held = false;
  };
  // How many of a process's mappings were looked at before any sample needed them.
  struct Examined {
    std::uint32_t pid = 0;
    std::uint32_t memories = 0;
    std::uint32_t files = 0;
  };

  Examined& examined_of(std::uint32_t pid);
  void post(const std::shared_ptr<const Batch>& batch);
  void settle_batch(const Batch& batch);
  std::shared_ptr<FileImage> ask_process(const FileSighting& file, Nanoseconds mapped);
  std::shared_ptr<FileImage> image_for(const FileSighting& file, const FoundFile& found);
  std::shared_ptr<FileImage> vdso_image(const FileSighting& sighting);
  MappedCode::Findings examine_memory(std::uint32_t pid, AddressRange range, bool older_than_us);
  void release_handles(Nanoseconds now);

  FileTools tools_;
  const std::shared_ptr<FileImage> unread_;
  HeldFiles held_files_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Batch>> batches_;
  std::unordered_map<std::string, Known> known_;
  std::array<Examined, 1024> examined_{};  // By pid. A clash only costs a few more.
  std::size_t handles_ = 0;
  std::size_t most_handles_;  // Lower, if the limit on descriptors was lately felt.
  Nanoseconds last_release_ = 0;
  // These keep their handles, which are memfds. By build id, or by word size.
  std::unordered_map<std::string, std::shared_ptr<FileImage>> vdsos_;
  std::shared_ptr<MappedCode> own_vdso_;
};

}  // namespace oprof
