// Packs a slice into four chunks, so that a report decodes only those that it needs.
#pragma once

#include <string>

#include "libop/base/byte_reader.h"
#include "libop/model/slice.h"

namespace oprof {

// Steps, losses and notices.
std::string pack_facts(const Slice& slice);
void unpack_facts(Bytes packed, Slice& slice);

struct PackedCounts {
  std::string leaves;   // Tasks, and counts without their callers.
  std::string callers;  // One for each count; empty if none has a stack.
};

PackedCounts pack_counts(const Slice& slice);
// Replaces the slice's tasks and counts. With empty `callers`, no count has a stack.
void unpack_counts(Bytes leaves, Bytes callers, const Catalog& catalog, Slice& slice);

std::string pack_processes(const std::vector<Process>& processes);
std::vector<Process> unpack_processes(Bytes packed);

}  // namespace oprof
