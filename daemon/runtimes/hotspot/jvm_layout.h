// Where one JVM keeps what we read. HotSpot exports tables of its structures' fields, for its own
// debugger, so no offset is written down here.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "daemon/runtimes/hotspot/jvm_memory.h"
#include "libop/cfi/rule.h"

namespace oprof {

// The names are HotSpot's own. Sizes are those of whole structures.
struct JvmLayout {
  // A part of the code cache. It is divided into segments, and a map has a byte for each: how many
  // segments to go back towards the start of its block.
  struct Heap {
    AddressRange range;
    std::uint64_t segment_map = 0;
    unsigned segment_bits = 0;
  };

  // `symbol` gives the address of one that libjvm.so exports. Nothing if the JVM has not made its
  // code cache yet. Throws Error for a version that we cannot read.
  static std::optional<JvmLayout> read(
      const JvmMemory& memory, const std::function<std::uint64_t(std::string_view)>& symbol);

  [[nodiscard]] const Heap* heap_at(std::uint64_t address) const;

  unsigned version = 0;
  std::vector<Heap> heaps;
  // The addresses of two variables.
  std::uint64_t interpreter_code = 0;
  std::uint64_t call_stub_return_address = 0;

  struct {
    std::uint64_t size = 0;
    JvmField length, used;
  } block;
  struct {
    JvmField name, size, frame_size, data_offset;
    JvmField code_begin, code_end;           // Up to 22.
    JvmField code_offset;                    // From 23.
    JvmField mutable_data, relocation_size;  // From 25.
  } blob;
  struct {
    std::uint64_t size = 0;
    JvmField method, compile_id, comp_level, osr_entry_point, stub_offset, orig_pc_offset;
    JvmField scopes_pcs_offset, metadata_offset;
    // Up to 22 these are addresses, and from 23 offsets.
    JvmField verified_entry, deopt_handler, deopt_mh_handler, scopes_data;
    JvmField dependencies_offset;                  // Up to 22.
    JvmField immutable_data, immutable_data_size;  // From 23.
  } nmethod;
  struct {
    std::uint64_t size = 0;
    JvmField pc_offset, scope_decode_offset;
  } pc_desc;
  struct {
    JvmField stub_buffer, queue_end, codelet_size, codelet_description;
  } interpreter;
  struct {
    std::uint64_t size = 0;  // The bytecode follows it, and then the table of lines.
    JvmField of_method, constants, words, flags, code_size, name_index;
  } const_method;
  struct {
    std::uint64_t size = 0;  // Its entries follow it.
    JvmField holder, length;
    JvmField source_file_index;  // In early versions the class has it.
  } pool;
  struct {
    JvmField name, source_file_index;
  } klass;
  struct {
    JvmField length, body;
  } symbol;
};

}  // namespace oprof
