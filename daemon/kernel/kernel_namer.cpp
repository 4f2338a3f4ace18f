#include "daemon/kernel/kernel_namer.h"

#include <array>
#include <cstddef>

#include "libop/base/text.h"

namespace oprof {
namespace {

// Newer than the oldest kernel headers that we build with.
constexpr std::uint32_t kSyscallProgram = 31;
constexpr std::uint32_t kSleepable = 1U << 4;
constexpr std::int32_t kSnprintfHelper = 165;
constexpr std::int32_t kLookUpNameHelper = 179;

UniqueFd load_naming_program(const UniqueFd& exchange, std::int32_t text_size) {
  static constexpr std::uint32_t kKey = 0;
  static constexpr std::array<char, 4> kFormat = {"%pS"};
  const UniqueFd format = make_bpf_array(kFormat.size(), BPF_F_RDONLY_PROG);
  call_bpf(BPF_MAP_UPDATE_ELEM, [&](bpf_attr& attr) {
    attr.map_fd = format.get();
    attr.key = bpf_address(&kKey);
    attr.value = bpf_address(kFormat.data());
  });
  call_bpf(BPF_MAP_FREEZE, [&](bpf_attr& attr) { attr.map_fd = format.get(); });

  // Both helpers take the text, its size, something else, and the address's place.
  BpfCode code;
  code.point_at(BPF_REG_1, exchange, sizeof(std::uint64_t));
  code.set(BPF_REG_2, text_size);
  code.set(BPF_REG_3, 0);
  code.point_at(BPF_REG_4, exchange, 0);
  code.read(BPF_REG_0, BPF_REG_4, 0);
  const std::size_t has_address = code.jump_if(BPF_REG_0, BPF_JNE, 0);
  code.call(kLookUpNameHelper);
  code.finish();
  code.land(has_address);
  code.point_at(BPF_REG_3, format, 0);
  code.set(BPF_REG_5, sizeof(std::uint64_t));
  code.call(kSnprintfHelper);
  code.finish();
  return code.load("oprof_names", kSyscallProgram, kSleepable);
}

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

std::unique_ptr<KernelNamer> KernelNamer::open() {
  auto namer = std::make_unique<KernelNamer>();
  if (!namer->exchange_) return nullptr;
  namer->program_ = load_naming_program(namer->exchange_.map(), sizeof(Exchange::text));
  if (!namer->program_) return nullptr;
  const std::uint64_t start = namer->address_of("_text");
  namer->text_ = {start != 0 ? start : namer->address_of("_stext"), namer->address_of("_etext")};
  const bool works = namer->text_.start != 0 && namer->function_at(namer->address_of("schedule"));
  return works ? std::move(namer) : nullptr;
}

bool KernelNamer::run() const {
  return call_bpf(BPF_PROG_TEST_RUN, [&](bpf_attr& attr) { attr.test.prog_fd = program_.get(); }) ==
         0;
}

std::uint64_t KernelNamer::address_of(std::string_view name) const {
  Exchange& exchange = exchange_[0] = {};
  name.copy(exchange.text.data(), exchange.text.size() - 1);
  return run() ? exchange.address : 0;
}

std::optional<NamedCode> KernelNamer::ask(std::uint64_t address) const {
  Exchange& exchange = exchange_[0];
  exchange.address = address;
  exchange.text[0] = '\0';
  if (!run()) return std::nullopt;
  std::optional<NamedCode> code = parse_symbolic(exchange.text.data(), address);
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
