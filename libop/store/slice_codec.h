// Packs a slice into four chunks, so that a report decodes only those that it needs.
#pragma once

#include <string>

#include "libop/model/slice.h"
#include "libop/store/chunk.h"

namespace oprof {

// The samples of events that do not measure waiting.
std::uint64_t samples_of(const std::vector<Event>& events, const std::vector<Count>& counts);

// Tasks take the first columns of a chunk.
inline constexpr std::size_t kTaskColumns = 6;
void pack_task(const Task& task, std::vector<ColumnWriter>& out);
void unpack_tasks(UnpackedChunk& in, const Catalog& catalog, std::vector<Task>& tasks);

// Steps, losses and notices.
std::string pack_facts(const Slice& slice);
void unpack_facts(PackedChunk packed, Slice& slice);

struct PackedCounts {
  std::string leaves;   // Tasks, and counts without their callers.
  std::string callers;  // One for each count; empty if none has a stack.
};

PackedCounts pack_counts(const Slice& slice);
// Replaces the slice's tasks and counts. With empty `callers`, no count has a stack.
void unpack_counts(PackedChunk leaves, PackedChunk callers, const Catalog& catalog, Slice& slice);

std::string pack_processes(const std::vector<Process>& processes);
std::vector<Process> unpack_processes(PackedChunk packed);

}  // namespace oprof
