// What has been read of one JVM's code, and when.
//
// The JVM frees code, and unloads classes, and then uses their addresses again. So an entry names a
// sample only once it has been found unchanged after that sample. Where it was replaced, the
// samples between the two readings are not named at all.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <shared_mutex>
#include <unordered_map>
#include <vector>

#include "daemon/runtimes/hotspot/java_code.h"
#include "daemon/runtimes/hotspot/jvm_layout.h"
#include "libop/base/time.h"

namespace oprof {

// One thread at a time reads the JVM into it. Others hold lock() while they use its entries.
class KnownCode final : public JavaCode {
 public:
  // For how long after its reading an entry is good enough to unwind by.
  static constexpr Nanoseconds kRecent = 2 * kSecond;

  template <typename Code>
  struct Entry {
    std::shared_ptr<const Code> code;  // Null if there was none.
    Nanoseconds read_at = 0;
    Nanoseconds doubtful_until = 0;  // Earlier samples may have been in what it replaced.
  };

  KnownCode(UniqueFd memory, JvmLayout layout)
      : file_(std::move(memory)), layout_(std::move(layout)) {}

  [[nodiscard]] const JvmLayout& layout() const { return layout_; }
  [[nodiscard]] std::shared_lock<std::shared_mutex> lock() const {
    return std::shared_lock(mutex_);
  }
  // Null if it has not been read.
  [[nodiscard]] const Entry<CodeBlob>* find_blob(std::uint64_t address) const;
  [[nodiscard]] const Entry<JavaMethod>* find_method(std::uint64_t address) const;

  // The rest is for the reading thread. Each entry is read at most once in a reading, and what is
  // given lasts until the next. They can hang, and throw JvmGone.
  void begin_reading(Nanoseconds now);
  void end_reading() { classes_ = memory_.snapshot(); }
  const CodeBlob* blob_at(std::uint64_t address) override;
  const JavaMethod* method_at(std::uint64_t address) override { return method(address).get(); }

 private:
  using Blobs = std::map<std::uint64_t, Entry<CodeBlob>>;  // By start.
  // A blob was found gone, and may have been there until that time.
  struct Doubt {
    AddressRange block;
    Nanoseconds until = 0;
  };

  std::shared_ptr<const JavaMethod> method(std::uint64_t address);
  [[nodiscard]] Blobs::const_iterator first_blob_from(std::uint64_t address) const;
  void retire(AddressRange range);
  [[nodiscard]] bool has_room() const;

  const UniqueFd file_;
  const JvmMemory memory_{file_.get()};
  JvmMemory classes_ = memory_.snapshot();  // Not for code, which is read twice to see a change.
  const JvmLayout layout_;
  Nanoseconds now_ = 0;
  Nanoseconds last_tidied_ = 0;
  std::size_t bytes_ = 0;  // Added since then, and left then.
  std::vector<Doubt> doubts_;
  std::vector<std::shared_ptr<const CodeBlob>> retired_;  // In this reading.

  mutable std::shared_mutex mutex_;
  Blobs blobs_;
  std::unordered_map<std::uint64_t, Entry<JavaMethod>> methods_;
};

}  // namespace oprof
