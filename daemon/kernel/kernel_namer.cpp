#include "daemon/kernel/kernel_namer.h"

#include <cstddef>

#include "libop/base/text.h"

namespace oprof {
namespace {

// "name+0x10/0x80"
std::optional<NamedCode> parse_symbolic(std::string_view text, std::uint64_t address) {
  const std::size_t plus = text.rfind('+');
  const std::size_t slash = text.rfind('/');
  if (slash == std::string_view::npos || plus >= slash) return std::nullopt;
  const auto offset = parse_unsigned(text.substr(plus + 1, slash - plus - 1));
  const auto size = parse_unsigned(text.substr(slash + 1));
  if (!offset || !size || *offset >= *size) return std::nullopt;
  const std::uint64_t start = address - *offset;
  return NamedCode{start, *size, std::string(text.substr(0, plus)), start + *size};
}

}  // namespace

KernelNamer::KernelNamer() : object_("kernel names", kernel_names_code()) {
  object_.load();
  query_ = object_.map_memory<bpf::name_query>("queries", 1).data();
  const std::uint64_t start = address_of("_text");
  text_ = {start != 0 ? start : address_of("_stext"), address_of("_etext")};
}

std::unique_ptr<KernelNamer> KernelNamer::open() {
  auto namer = make_if_bpf_allows<KernelNamer>();
  const bool works =
      namer && namer->text_.start != 0 && namer->function_at(namer->address_of("schedule"));
  return works ? std::move(namer) : nullptr;
}

std::uint64_t KernelNamer::address_of(std::string_view name) const {
  *query_ = {};
  name.copy(query_->text, sizeof query_->text - 1);
  return object_.run("oprof_names") ? query_->address : 0;
}

std::optional<NamedCode> KernelNamer::ask(std::uint64_t address) const {
  query_->address = address;
  query_->text[0] = '\0';
  if (!object_.run("oprof_names")) return std::nullopt;
  std::optional<NamedCode> code = parse_symbolic(query_->text, address);
  if (!code) return std::nullopt;
  // A system call without arguments has one body for several entry points.
  for (const std::string_view prefix : {"__do_sys_", "__ia32_sys_"}) {
    if (!code->name.starts_with(prefix)) continue;
    const std::string native = "__x64_sys_" + code->name.substr(prefix.size());
    if (address_of(native) == code->start) code->name = native;
  }
  return code;
}

std::optional<NamedCode> KernelNamer::function_at(std::uint64_t address) const {
  if (!text_.holds(address)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto known = known_.upper_bound(address);
  if (known != known_.end() && known->second.start <= address) return known->second;
  std::optional<NamedCode> code = ask(address);
  if (code) known_.emplace(code->start + code->size, *code);
  return code;
}

std::optional<NamedCode> KernelNamer::bpf_program_at(std::uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const std::optional<NamedCode> code = ask(address);
  return code && code->name.starts_with("bpf_prog_") ? code : std::nullopt;
}

}  // namespace oprof
