#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <string>

#include "libop/base/byte_reader.h"
#include "libop/base/time.h"

namespace oprof {

struct JitSymbol {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string name;
  Nanoseconds since = 0;  // CLOCK_MONOTONIC
  Nanoseconds until = std::numeric_limits<Nanoseconds>::max();
  Nanoseconds listed = 0;  // When it was last added. add() sets it.
};

// Takes what the readers below find.
class JitSink {
 public:
  virtual void add(JitSymbol symbol) = 0;
  // Ends the entry that starts at `from`, and gives its name to the new place.
  virtual void move(std::uint64_t from, std::uint64_t to, std::uint64_t size, Nanoseconds time) = 0;

 protected:
  ~JitSink() = default;
};

// The code that one process generated, over time. A runtime never says that code is gone, so an
// entry ends, all of it, when a later one overlaps it. Memory is bounded whatever is added.
class JitSymbols final : public JitSink {
 public:
  void add(JitSymbol symbol) override;

  // What was at the address at that time. Code is logged after it is placed, so where nothing was
  // there yet, the first entry to come counts. The pointer lasts until the next add().
  [[nodiscard]] const JitSymbol* find(std::uint64_t address,
                                      Nanoseconds time = std::numeric_limits<Nanoseconds>::max() -
                                                         1) const;
  void move(std::uint64_t from, std::uint64_t to, std::uint64_t size, Nanoseconds time) override;
  void end_all(Nanoseconds time);

  [[nodiscard]] bool empty() const { return live_.empty(); }

 private:
  using Live = std::map<std::uint64_t, JitSymbol>;
  Live::iterator retire(Live::iterator entry, Nanoseconds time);

  Live live_;
  std::deque<JitSymbol> retired_;  // The latest few, for samples that are still on their way.
  std::size_t live_bytes_ = 0;
};

// Both readers take a growing file in pieces, cut anywhere, and hold back a half-written entry.
// Start a new reader when the file is truncated or replaced.

// /tmp/perf-PID.map: lines of "START SIZE NAME", in hexadecimal.
class PerfMapReader {
 public:
  // The lines carry no time: `written_after` is when the file was last seen without them.
  void feed(Bytes more, JitSink& symbols, Nanoseconds written_after = 0);

 private:
  std::string partial_;
};

// jit-PID.dump
class JitDumpReader {
 public:
  // `written_after` is used if the file's times are not CLOCK_MONOTONIC's.
  void feed(Bytes more, JitSink& symbols, Nanoseconds written_after = 0);
  // The offset in the file of the first entry that has not been read whole.
  [[nodiscard]] std::uint64_t next_entry() const { return next_entry_; }
  // For a new reader that goes on from another's next_entry().
  static constexpr std::size_t kHeaderSize = 40;
  void resume(Bytes header, std::uint64_t next_entry);
  // Nothing more will be understood. What was read before stays good.
  [[nodiscard]] bool malformed() const { return malformed_; }

 private:
  // Each gives the length of what starts at `bytes`, or 0 if more must come first.
  std::uint64_t read_header(Bytes bytes);
  std::uint64_t read_record(Bytes bytes, JitSink& symbols, Nanoseconds written_after);

  std::string partial_;
  std::uint64_t next_entry_ = 0;
  std::uint64_t to_skip_ = 0;
  bool seen_header_ = false;
  bool own_clock_ = false;
  bool malformed_ = false;
};

}  // namespace oprof
