#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "daemon/binaries/address_space.h"
#include "daemon/bpf/sample_hook.h"
#include "daemon/runtimes/capture/script_language.h"

namespace oprof {

// The BPF programs that capture script frames, and the maps that tell them where. To verify a
// language's reader takes up to 30 ms for each program, so none is loaded until it is needed.
// Calls are safe on any thread, except that one at a time may read descriptions.
class CaptureProgram {
 public:
  struct File {
    bpf::file_key key{};
    bpf::interpreter interpreter{};

    static File of(const struct stat& status, const ParsedBinary& binary,
                   const ScriptLanguage& language, const Interpreter& interpreter);
  };

  explicit CaptureProgram(Bytes code) : code_(code) {}

  // True once for each kind of event that has been opened since the readers were loaded.
  bool needs_more_readers();
  // Likewise, once for each language that has been added.
  bool followers_need_readers();
  // These five throw Error, and can hang.
  void load_more_readers();
  void add_language(unsigned language);  // For samples.
  // That can take a second, in which samples get their readers all the same.
  void update_followers();
  // From now on, frames are captured in the processes that are seen to run it.
  void add_file(const File& file);
  // After that, for a process that may never be sampled in the file's own code.
  void add_process(std::uint32_t pid, const Mapping& mapping, const File& file) const;
  // Gives the readers to a loaded object's SCRIPT_PROGRAMs, and to its iterator if it has one: now,
  // and at update_followers(). The result is to be dropped before they are.
  std::shared_ptr<void> follow(const BpfObject& object, const bpf_link* iterator);
  void read_descriptions(const BpfObject::RingVisitor& visit);

 private:
  struct Follower {
    const BpfObject* object = nullptr;
    const bpf_link* iterator = nullptr;
    std::uint32_t languages = 0;  // It has their readers, or was refused them.
  };

  // These two are for when `mutex_` is held.
  void load_for_samples(unsigned language);
  void load_reader(unsigned language, SampleHook::Kind kind);
  void update(Follower& follower) const;  // With `followers_mutex_` held.

  const Bytes code_;
  std::mutex mutex_;
  std::atomic<std::uint32_t> languages_ = 0;           // A bit for each.
  std::map<unsigned, Error> failures_;                 // By language.
  std::map<SampleHook::Kind, std::uint32_t> readers_;  // Likewise a bit for each language.
  std::atomic<unsigned> kinds_seen_ = 0;
  std::atomic<std::uint32_t> languages_seen_ = 0;
  std::mutex followers_mutex_;
  std::list<Follower> followers_;
  std::shared_ptr<SampleHook> hook_;
  std::unique_ptr<BpfObject> object_;  // The first that was loaded, which has the maps.
  std::atomic<bool> loaded_ = false;
};

}  // namespace oprof
