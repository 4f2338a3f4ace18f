#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "libop/fleet/names.h"
#include "libop/fleet/origins.h"
#include "libop/fleet/pieces.h"
#include "libop/fleet/tables.h"

namespace oprof {

// Turns pieces into rows, and sends them. After a failure, make a new one.
class BatchSender {
 public:
  explicit BatchSender(ClickHouse& server) : server_(server) {}

  // What the next pieces are of. Both must last while those are added. Call flush() before another
  // catalog.
  void start(const Origin& origin, const Catalog& catalog);
  // Adds the part of `slice` that `piece` stands for. It may send earlier ones.
  void add(const Piece& piece, const Slice& slice);
  void flush();

 private:
  struct Attempt {
    std::uint32_t number = 0;
    WallTime end = TimeRange::always().end;  // Of its last piece.
  };

  void send();
  std::uint32_t attempt_for(const Piece& piece);
  std::uint64_t add_counts(SampleRow row, const Piece& piece, const Slice& slice,
                           const Event* clock);

  ClickHouse& server_;
  const Origin* origin_ = nullptr;
  const Catalog* catalog_ = nullptr;
  NewNames names_;
  std::unique_ptr<NameWriter> name_writer_;
  BlockWriter rows_;
  WallTime day_ = 0;                             // Of those rows, so that they are one partition's.
  std::map<std::uint64_t, Attempt> attempts_;    // By recording.
  std::map<std::uint64_t, WallTime> announced_;  // By origin: the last `since` that was written.
};

// The pieces of a slice, which has no counts yet. Those of a coarse one are the slice itself.
std::vector<Piece> pieces_of(const SliceEntry& entry, std::uint64_t recording);

}  // namespace oprof
