#include "daemon/runtimes/hotspot/blob_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "daemon/runtimes/hotspot/packed_numbers.h"

namespace oprof {
namespace {

std::uint64_t find_block(const JvmMemory& memory, const JvmLayout& layout, std::uint64_t address) {
  constexpr std::uint64_t kWindow = 1024;
  constexpr int kMostWindows = 128;
  constexpr std::uint8_t kFree = 255;
  const JvmLayout::Heap* heap = layout.heap_at(address);
  if (heap == nullptr) throw TornRead();
  std::uint64_t segment = (address - heap->range.start) >> heap->segment_bits;
  for (int count = 0; count < kMostWindows; ++count) {
    const std::uint64_t first = segment - std::min(segment, kWindow);
    const std::string map = memory.bytes(heap->segment_map + first, segment - first + 1);
    while (segment >= first) {
      const auto back = static_cast<std::uint8_t>(map[segment - first]);
      if (back == 0) return heap->range.start + (segment << heap->segment_bits);
      if (back == kFree || back > segment) throw TornRead();
      segment -= back;
    }
  }
  throw TornRead();
}

// The header of a block, and that of its blob, which is read as if it were a method's.
struct BlockHeaders {
  BlockHeaders(const JvmMemory& memory, const JvmLayout& layout, std::uint64_t address)
      : block(memory.bytes(address, layout.block.size + layout.nmethod.size)),
        blob(block.substr(std::min<std::uint64_t>(layout.block.size, block.size()))) {}

  // No two compilations have the same id.
  [[nodiscard]] std::string identity(const JvmLayout& layout, bool compiled) const {
    return fmt::format("{:x} {:x} {:x}", layout.block.used.in(block), layout.blob.name.in(blob),
                       (compiled ? layout.nmethod.compile_id : layout.blob.size).in(blob));
  }

  std::string block;
  std::string blob;
};

CodeBlob::Kind kind_named(std::string_view name) {
  using Kind = CodeBlob::Kind;
  if (name == "nmethod" || name == "native nmethod") return Kind::kCompiled;
  if (name == "Interpreter") return Kind::kInterpreter;
  if (name == "I2C/C2I adapters") return Kind::kAdapter;
  const bool dispatches =
      name == "vtable chunks" || name == "MethodHandles adapters" || name == "InlineCacheBuffer";
  return dispatches ? Kind::kDispatch : Kind::kStub;
}

std::vector<AddressRange> read_method_entries(const JvmMemory& memory, const JvmLayout& layout) {
  constexpr int kMostCodelets = 1024;
  const auto& fields = layout.interpreter;
  const std::uint64_t queue = memory.word(layout.interpreter_code);
  std::uint64_t codelet = memory.field(queue, fields.stub_buffer);
  const std::uint64_t end = codelet + memory.field(queue, fields.queue_end);
  std::vector<AddressRange> entries;
  for (int count = 0; count < kMostCodelets && codelet < end; ++count) {
    const std::uint64_t next = codelet + memory.field(codelet, fields.codelet_size);
    const std::uint64_t description = memory.field(codelet, fields.codelet_description);
    if (description != 0 && memory.c_string(description).starts_with("method entry point")) {
      entries.push_back({codelet, next});
    }
    codelet = next;
  }
  return entries;
}

// Reads what only a compiled method has.
class NmethodReader {
 public:
  NmethodReader(const JvmMemory& memory, const JvmLayout& layout, const std::string& header,
                const MethodFinder& find_method, CodeBlob& blob)
      : memory_(memory),
        layout_(layout),
        fields_(layout.nmethod),
        header_(header),
        find_method_(find_method),
        blob_(blob),
        start_(blob.block.start + layout.block.size) {}

  void read() {
    blob_.method = find_method_(fields_.method.in(header_));
    if (!blob_.method) throw TornRead();
    const std::uint64_t level = fields_.comp_level.in(header_);
    const std::string_view maker = level == 0 ? "wrapper" : level < 4 ? "C1" : "C2";
    blob_.function =
        generated_function(fmt::format("{} [{}]", blob_.method->function->code.name, maker));
    const bool has_offsets = static_cast<bool>(fields_.immutable_data);
    const std::uint64_t base = has_offsets ? start_ : 0;
    blob_.entry = (has_offsets ? blob_.code_start : 0) + fields_.verified_entry.in(header_);
    blob_.loop_entry = fields_.osr_entry_point.in(header_);
    if (level == 0) return;
    blob_.stubs_start = start_ + fields_.stub_offset.in(header_);
    blob_.deopt_handler = base + fields_.deopt_handler.in(header_);
    blob_.deopt_mh_handler = base + fields_.deopt_mh_handler.in(header_);
    blob_.original_pc_offset = fields_.orig_pc_offset.in(header_);
    read_places();
  }

 private:
  [[nodiscard]] std::string between(std::uint64_t from, std::uint64_t to) const {
    return memory_.bytes(from, to - from);
  }

  void read_places() {
    const std::uint64_t scopes = fields_.scopes_data.in(header_);
    const std::uint64_t places = fields_.scopes_pcs_offset.in(header_);
    std::string table;
    if (fields_.immutable_data) {
      const std::uint64_t data = fields_.immutable_data.in(header_);
      table = between(data + places, data + scopes);
      scope_data_ = between(data + scopes, data + fields_.immutable_data_size.in(header_));
    } else {
      table = between(start_ + places, start_ + fields_.dependencies_offset.in(header_));
      scope_data_ = between(scopes, start_ + places);
    }
    const auto& desc = layout_.pc_desc;
    for (std::size_t at = 0; desc.size <= table.size() - at; at += desc.size) {
      const std::string row = table.substr(at, desc.size);
      const std::uint64_t scope = desc.scope_decode_offset.in(row);
      if (scope == 0) continue;
      blob_.places.push_back({blob_.code_start + desc.pc_offset.in(row), read_scope(scope, 0)});
    }
    std::ranges::stable_sort(blob_.places, {}, &CodeBlob::Place::address);
  }

  // A scope starts with its caller's offset, its method's number, and its bytecode's index plus 1.
  std::uint32_t read_scope(std::uint64_t offset, unsigned depth) {
    constexpr unsigned kDeepestInlining = 256;
    if (offset == 0) return CodeBlob::kNoScope;
    if (const auto known = scopes_.find(offset); known != scopes_.end()) return known->second;
    ByteReader reader(bytes_of(scope_data_));
    reader.seek(offset);
    const std::uint32_t caller = read_packed(reader, layout_.version);
    const std::uint32_t number = read_packed(reader, layout_.version);
    const std::uint32_t bytecode = std::max(read_packed(reader, layout_.version), 1U) - 1;
    if (!reader.ok() || depth > kDeepestInlining) throw TornRead();
    const std::shared_ptr<const JavaMethod> method = method_numbered(number);
    const std::uint32_t callers_scope = read_scope(caller, depth + 1);
    blob_.scopes.push_back({method, method->line_at(bytecode), callers_scope});
    return scopes_[offset] = static_cast<std::uint32_t>(blob_.scopes.size() - 1);
  }

  std::shared_ptr<const JavaMethod> method_numbered(std::uint32_t number) {
    constexpr std::uint32_t kMostMetadata = 1 << 13;
    std::shared_ptr<const JavaMethod>& method = methods_[number];
    if (!method && number - 1 < kMostMetadata) {
      method = find_method_(memory_.word(metadata() + std::uint64_t{8} * (number - 1)));
    }
    if (!method) throw TornRead();
    return method;
  }

  [[nodiscard]] std::uint64_t metadata() const {
    const auto& blob = layout_.blob;
    if (blob.mutable_data) return blob.mutable_data.in(header_) + blob.relocation_size.in(header_);
    return start_ + (fields_.immutable_data ? blob.data_offset.in(header_) : 0) +
           fields_.metadata_offset.in(header_);
  }

  const JvmMemory& memory_;
  const JvmLayout& layout_;
  const decltype(JvmLayout::nmethod)& fields_;
  const std::string& header_;
  const MethodFinder& find_method_;
  CodeBlob& blob_;
  const std::uint64_t start_;
  std::string scope_data_;
  std::unordered_map<std::uint64_t, std::uint32_t> scopes_;  // By offset.
  std::unordered_map<std::uint32_t, std::shared_ptr<const JavaMethod>> methods_;
};

}  // namespace

SharedFunction generated_function(std::string name) {
  return std::make_shared<RuntimeFunction>(RuntimeFunction::of_script("", std::move(name), "", 0));
}

CodeBlob read_blob(const JvmMemory& memory, const JvmLayout& layout, std::uint64_t address,
                   const MethodFinder& find_method) {
  constexpr std::uint64_t kMostFrameWords = 1 << 16;
  const std::uint64_t block = find_block(memory, layout, address);
  const std::uint64_t start = block + layout.block.size;
  const BlockHeaders headers(memory, layout, block);
  const std::string& header = headers.blob;
  const auto& fields = layout.blob;
  CodeBlob blob;
  // The interpreter gives back the end of its block, and its blob's size does not show that.
  const std::uint64_t length = layout.block.length.in(headers.block)
                               << layout.heap_at(address)->segment_bits;
  blob.block = {block, block + length};
  if (layout.block.used.in(headers.block) == 0 || !blob.block.holds(address)) throw TornRead();

  const std::string name = memory.c_string(fields.name.in(header));
  blob.kind = kind_named(name);
  blob.identity = headers.identity(layout, blob.kind == CodeBlob::Kind::kCompiled);
  blob.code_start =
      fields.code_offset ? start + fields.code_offset.in(header) : fields.code_begin.in(header);
  const std::uint64_t code_end =
      fields.code_offset ? start + fields.data_offset.in(header) : fields.code_end.in(header);
  blob.code = memory.bytes(blob.code_start, std::min(code_end, blob.block.end) - blob.code_start);
  if (const std::uint64_t words = fields.frame_size.in(header); words < kMostFrameWords) {
    blob.frame_size = 8 * words;
  }

  if (blob.kind == CodeBlob::Kind::kCompiled) {
    NmethodReader(memory, layout, header, find_method, blob).read();
  } else {
    blob.function = generated_function(name);
    if (blob.kind == CodeBlob::Kind::kInterpreter) {
      blob.method_entries = read_method_entries(memory, layout);
    }
    const std::uint64_t call_stub_return = memory.word(layout.call_stub_return_address);
    if (blob.block.holds(call_stub_return)) blob.call_stub_return = call_stub_return;
  }
  if (!is_still_there(memory, layout, blob)) throw TornRead();
  return blob;
}

bool is_still_there(const JvmMemory& memory, const JvmLayout& layout, const CodeBlob& blob) {
  return BlockHeaders(memory, layout, blob.block.start)
             .identity(layout, blob.kind == CodeBlob::Kind::kCompiled) == blob.identity;
}

}  // namespace oprof
