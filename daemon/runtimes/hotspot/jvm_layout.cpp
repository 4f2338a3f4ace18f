#include "daemon/runtimes/hotspot/jvm_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <map>
#include <string>

#include "libop/base/error.h"

namespace oprof {
namespace {

constexpr unsigned kOldestJava = 11;

std::uint8_t size_of_type(std::string_view type) {
  if (type.ends_with('*') || type == "address" || type == "size_t") return 8;
  if (type == "u2" || type.ends_with("int16_t") || type.ends_with("short")) return 2;
  return type == "bool" || type == "CompLevel" ? 1 : 4;
}

// gHotSpotVMStructs and gHotSpotVMTypes. Further symbols give the layout of their rows.
class VmTables {
 public:
  using Names = std::initializer_list<std::string_view>;

  VmTables(const JvmMemory& memory, const std::function<std::uint64_t(std::string_view)>& symbol)
      : memory_(memory), symbol_(symbol) {
    const JvmField name = column("StructEntryFieldName");
    const JvmField type = column("StructEntryTypeString");
    const JvmField is_static = column("StructEntryIsStatic", 4);
    const JvmField offset = column("StructEntryOffset");
    const JvmField address = column("StructEntryAddress");
    for_each_row("Struct", [&](const std::string& owner, const std::string& row) {
      const std::string key = fmt::format("{}::{}", owner, memory.c_string(name.in(row)));
      if (is_static.in(row) != 0) {
        numbers_[key] = address.in(row);
      } else {
        fields_[key] = {static_cast<std::uint32_t>(offset.in(row)),
                        size_of_type(type.in(row) != 0 ? memory.c_string(type.in(row)) : "")};
      }
    });
    const JvmField size = column("TypeEntrySize");
    for_each_row("Type", [&](const std::string& owner, const std::string& row) {
      numbers_[owner] = size.in(row);
    });
  }

  // By the first of its names that this version has.
  [[nodiscard]] JvmField optional(Names names) const {
    for (const std::string_view name : names) {
      if (const auto found = fields_.find(name); found != fields_.end()) return found->second;
    }
    return {};
  }
  [[nodiscard]] JvmField field(Names names) const {
    if (const JvmField found = optional(names)) return found;
    throw lack_of(*names.begin());
  }
  // The size of a type, or the address of a static field.
  [[nodiscard]] std::uint64_t number(std::string_view name) const {
    const auto found = numbers_.find(name);
    if (found == numbers_.end()) throw lack_of(name);
    return found->second;
  }

 private:
  static Error lack_of(std::string_view name) {
    return Error(fmt::format("this version of HotSpot is not known, since it has no {}", name));
  }
  [[nodiscard]] std::uint64_t variable(std::string_view name, std::string_view suffix) const {
    return memory_.word(symbol_(fmt::format("gHotSpotVM{}{}", name, suffix)));
  }
  [[nodiscard]] JvmField column(std::string_view name, std::uint8_t size = 8) const {
    return {static_cast<std::uint32_t>(variable(name, "Offset")), size};
  }
  template <typename Visit>
  void for_each_row(const std::string& table, Visit visit) const {
    constexpr std::uint64_t kMostRows = 8192;
    constexpr std::uint64_t kLargestRow = 256;
    const std::uint64_t first = variable(table, "s");
    const std::uint64_t stride = std::min(variable(table, "EntryArrayStride"), kLargestRow);
    const JvmField owner = column(table + "EntryTypeName");
    for (std::uint64_t index = 0; index < kMostRows; ++index) {
      const std::string row = memory_.bytes(first + index * stride, stride);
      if (owner.in(row) == 0) return;
      visit(memory_.c_string(owner.in(row)), row);
    }
  }

  const JvmMemory& memory_;
  const std::function<std::uint64_t(std::string_view)>& symbol_;
  std::map<std::string, JvmField, std::less<>> fields_;
  std::map<std::string, std::uint64_t, std::less<>> numbers_;
};

std::vector<JvmLayout::Heap> read_heaps(const JvmMemory& memory, const VmTables& tables) {
  constexpr std::uint64_t kMostHeaps = 8;
  const std::uint64_t list = memory.word(tables.number("CodeCache::_heaps"));
  if (list == 0) return {};
  const std::uint64_t count =
      memory.field(list, tables.field({"GrowableArrayBase::_len", "GenericGrowableArray::_len"}));
  const std::uint64_t items = memory.field(list, tables.field({"GrowableArray<int>::_data"}));
  const JvmField low = tables.field({"VirtualSpace::_low_boundary"});
  const JvmField high = tables.field({"VirtualSpace::_high_boundary"});
  std::vector<JvmLayout::Heap> heaps(std::min(count, kMostHeaps));
  for (std::size_t index = 0; index < heaps.size(); ++index) {
    const std::uint64_t heap = memory.word(items + 8 * index);
    const std::uint64_t space = heap + tables.field({"CodeHeap::_memory"}).offset;
    const std::uint64_t bits = memory.field(heap, tables.field({"CodeHeap::_log2_segment_size"}));
    if (bits >= 32) throw TornRead();
    heaps[index] = {{memory.field(space, low), memory.field(space, high)},
                    memory.field(heap + tables.field({"CodeHeap::_segmap"}).offset, low),
                    static_cast<unsigned>(bits)};
  }
  return heaps;
}

void find_code_fields(const VmTables& tables, JvmLayout& layout) {
  layout.block = {tables.number("HeapBlock"), tables.field({"HeapBlock::Header::_length"}),
                  tables.field({"HeapBlock::Header::_used"})};
  layout.pc_desc = {tables.number("PcDesc"), tables.field({"PcDesc::_pc_offset"}),
                    tables.field({"PcDesc::_scope_decode_offset"})};
  if (layout.pc_desc.size == 0) throw TornRead();
  layout.interpreter = {tables.field({"StubQueue::_stub_buffer"}),
                        tables.field({"StubQueue::_queue_end"}),
                        tables.field({"InterpreterCodelet::_size"}),
                        tables.field({"InterpreterCodelet::_description"})};
  auto& blob = layout.blob;
  blob.name = tables.field({"CodeBlob::_name"});
  blob.size = tables.field({"CodeBlob::_size"});
  blob.frame_size = tables.field({"CodeBlob::_frame_size"});
  blob.data_offset = tables.field({"CodeBlob::_data_offset"});

  auto& nmethod = layout.nmethod;
  nmethod.size = tables.number("nmethod");
  nmethod.method = tables.field({"nmethod::_method", "CompiledMethod::_method"});
  nmethod.compile_id = tables.field({"nmethod::_compile_id"});
  nmethod.comp_level = tables.field({"nmethod::_comp_level"});
  nmethod.osr_entry_point = tables.field({"nmethod::_osr_entry_point"});
  nmethod.stub_offset = tables.field({"nmethod::_stub_offset"});
  nmethod.orig_pc_offset = tables.field({"nmethod::_orig_pc_offset"});
  nmethod.scopes_pcs_offset = tables.field({"nmethod::_scopes_pcs_offset"});
  nmethod.verified_entry =
      tables.field({"nmethod::_verified_entry_offset", "nmethod::_verified_entry_point"});
  nmethod.deopt_handler =
      tables.field({"nmethod::_deopt_handler_offset", "nmethod::_deopt_handler_entry_offset",
                    "CompiledMethod::_deopt_handler_begin"});
  nmethod.deopt_mh_handler = tables.optional(
      {"nmethod::_deopt_mh_handler_offset", "CompiledMethod::_deopt_mh_handler_begin"});
  nmethod.scopes_data =
      tables.field({"nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin"});
  nmethod.immutable_data = tables.optional({"nmethod::_immutable_data"});
  if (nmethod.immutable_data) {
    nmethod.immutable_data_size = tables.field({"nmethod::_immutable_data_size"});
    blob.code_offset = tables.field({"CodeBlob::_code_offset"});
  } else {
    nmethod.dependencies_offset = tables.field({"nmethod::_dependencies_offset"});
    blob.code_begin = tables.field({"CodeBlob::_code_begin"});
    blob.code_end = tables.field({"CodeBlob::_code_end"});
  }
  blob.mutable_data = tables.optional({"CodeBlob::_mutable_data"});
  if (blob.mutable_data) {
    blob.relocation_size = tables.field({"CodeBlob::_relocation_size"});
  } else {
    nmethod.metadata_offset = tables.field({"nmethod::_metadata_offset"});
  }
}

void find_class_fields(const VmTables& tables, JvmLayout& layout) {
  layout.const_method = {tables.number("ConstMethod"),
                         tables.field({"Method::_constMethod"}),
                         tables.field({"ConstMethod::_constants"}),
                         tables.field({"ConstMethod::_constMethod_size"}),
                         tables.field({"ConstMethod::_flags._flags", "ConstMethod::_flags"}),
                         tables.field({"ConstMethod::_code_size"}),
                         tables.field({"ConstMethod::_name_index"})};
  layout.pool = {tables.number("ConstantPool"), tables.field({"ConstantPool::_pool_holder"}),
                 tables.field({"ConstantPool::_length"}),
                 tables.optional({"ConstantPool::_source_file_name_index"})};
  layout.klass.name = tables.field({"Klass::_name"});
  if (!layout.pool.source_file_index) {
    layout.klass.source_file_index = tables.field({"InstanceKlass::_source_file_name_index"});
  }
  layout.symbol = {tables.field({"Symbol::_length"}), tables.field({"Symbol::_body"})};
}

}  // namespace

std::optional<JvmLayout> JvmLayout::read(
    const JvmMemory& memory, const std::function<std::uint64_t(std::string_view)>& symbol) {
  const VmTables tables(memory, symbol);
  JvmLayout layout;
  layout.version = static_cast<unsigned>(
      memory.field(tables.number("Abstract_VM_Version::_vm_major_version"), {0, 4}));
  if (layout.version < kOldestJava) {
    throw Error(fmt::format("the frames of a Java older than {} cannot be read", kOldestJava));
  }
  find_code_fields(tables, layout);
  find_class_fields(tables, layout);
  layout.interpreter_code = tables.number("AbstractInterpreter::_code");
  layout.call_stub_return_address = tables.number("StubRoutines::_call_stub_return_address");
  if (memory.word(layout.call_stub_return_address) == 0) return std::nullopt;
  layout.heaps = read_heaps(memory, tables);
  return layout;
}

const JvmLayout::Heap* JvmLayout::heap_at(std::uint64_t address) const {
  const auto found =
      std::ranges::find_if(heaps, [&](const Heap& heap) { return heap.range.holds(address); });
  return found != heaps.end() ? &*found : nullptr;
}

}  // namespace oprof
