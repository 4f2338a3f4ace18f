#ifndef OPROF_BPF_LACK

#include "daemon/bpf/bpf_object.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "daemon/bpf/kernel_offsets.h"
#include "daemon/bpf/kernel_types.h"
#include "libop/base/descriptors.h"
#include "libop/base/files.h"

namespace oprof {
namespace {

constexpr std::string_view kTracepointSection = "tp_btf/";

int print_if_asked(libbpf_print_level level, const char* format, va_list arguments) {
  if (level != LIBBPF_WARN || std::getenv("OPROFILE_BPF_LOG") == nullptr) return 0;
  return std::vfprintf(stderr, format, arguments);
}

bool may_trace_with_bpf() {
  constexpr unsigned kPerfmon = 38;
  constexpr unsigned kBpf = 39;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3]{};
  if (syscall(SYS_capget, &header, sets) != 0) return true;  // Let the kernel decide.
  const auto has = [&](unsigned number) {
    return (sets[number / 32].effective >> number % 32 & 1) != 0;
  };
  return has(CAP_SYS_ADMIN) || (has(kPerfmon) && has(kBpf));
}

}  // namespace

void BpfCloser::operator()(bpf_link* link) const { bpf_link__destroy(link); }
void BpfCloser::operator()(bpf_object* object) const { bpf_object__close(object); }
void BpfCloser::operator()(ring_buffer* ring) const { ring_buffer__free(ring); }

std::optional<Error> bpf_obstacle(const std::string& what) {
  if (may_trace_with_bpf()) return std::nullopt;
  return Error("cannot record " + what + ": loading its BPF programs needs privilege",
               "run as root, or with CAP_BPF and CAP_PERFMON");
}

std::uint32_t possible_cpu_count() { return std::max(1, libbpf_num_possible_cpus()); }

BpfObject::BpfObject(const std::string& name, Bytes code, bool core_types)
    : name_(name), code_(code) {
  if (const std::optional<Error> obstacle = bpf_obstacle(name)) throw Error(*obstacle);
  [[maybe_unused]] static const libbpf_print_fn_t once = libbpf_set_print(print_if_asked);
  bpf_object_open_opts options{};
  options.sz = sizeof options;
  options.object_name = "oprof";
  // Else libbpf reads all of the kernel's types again, which takes 35 ms and 12 MiB.
  if (core_types && !kernel_offsets().core_types.empty()) {
    core_types_.reset(memfd_create("oprof-types", MFD_CLOEXEC));
    write_all(core_types_.get(), kernel_offsets().core_types, "the kernel's types");
  }
  const std::string types_path = handle_path(core_types_.get());
  if (core_types_) options.btf_custom_path = types_path.c_str();
  object_.reset(bpf_object__open_mem(code.data(), code.size(), &options));
  if (!object_) throw failure("read its BPF programs", errno);
  check_tracepoints();
}

BpfObject::~BpfObject() {
  for (const std::span<std::byte> mapping : mappings_) munmap(mapping.data(), mapping.size());
}

void BpfObject::check_tracepoints() {
  std::optional<KernelTypes> types;
  for (bpf_program* program : programs("")) {
    const std::string_view section = bpf_program__section_name(program);
    if (!section.starts_with(kTracepointSection)) continue;
    if (!types && !types.emplace()) {
      throw Error(fmt::format("cannot record {}: this kernel does not describe its types in {}",
                              name_, KernelTypes::kPath),
                  "use a kernel built with CONFIG_DEBUG_INFO_BTF, and mount /sys");
    }
    const std::string tracepoint(section.substr(kTracepointSection.size()));
    if (types->has_tracepoint(tracepoint)) continue;
    if (!std::string_view(bpf_program__name(program)).starts_with("maybe_")) {
      throw Error(
          fmt::format("cannot record {}: this kernel has no tracepoint {}", name_, tracepoint),
          "use Linux 5.19 or later, built with CONFIG_BPF_EVENTS and CONFIG_FTRACE_SYSCALLS");
    }
    bpf_program__set_autoload(program, false);
  }
}

Error BpfObject::failure(std::string_view action, int errnum) const {
  const std::string cause =
      fmt::format("cannot record {}: could not {}: {}", name_, action, errno_text(errnum));
  if (errnum == EPERM) {
    return Error(cause,
                 "run as root outside any user namespace, where neither a seccomp filter nor "
                 "kernel lockdown forbids BPF");
  }
  if (errnum == ENOSYS) return Error(cause, "use a kernel built with CONFIG_BPF_SYSCALL");
  if (errnum == ENOMEM || errnum == EMFILE) return Error(cause);
  return Error(cause,
               "it needs Linux 5.18 or later with CONFIG_BPF_EVENTS and CONFIG_BPF_JIT, and no "
               "lockdown in confidentiality mode; "
               "run operf with OPROFILE_BPF_LOG=1 to see the kernel's reasons");
}

std::vector<bpf_program*> BpfObject::programs(std::string_view prefix) const {
  std::vector<bpf_program*> found;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_.get()) {
    const std::string_view name = bpf_program__name(program);
    if (name.starts_with(prefix) && bpf_program__autoload(program)) found.push_back(program);
  }
  return found;
}

void BpfObject::resize_map(const char* map, std::uint32_t entries) {
  bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), map), entries);
}

void BpfObject::set_constants(Bytes values, const char* section) {
  bpf_map* constants = bpf_object__find_map_by_name(object_.get(), section);
  if (const int status = bpf_map__set_initial_value(constants, values.data(), values.size());
      status != 0) {
    throw failure("configure its BPF programs", -status);
  }
}

bool BpfObject::will_load(const char* program) const { return !programs(program).empty(); }

void BpfObject::leave_out(const char* program) {
  for (bpf_program* found : programs(program)) bpf_program__set_autoload(found, false);
}

void BpfObject::load_only(const std::string& prefix) {
  for (bpf_program* program : programs("")) {
    bpf_program__set_autoload(program,
                              std::string_view(bpf_program__name(program)).starts_with(prefix));
  }
}

void BpfObject::set_attach_type(const char* program, int type) {
  for (bpf_program* found : programs(program)) {
    bpf_program__set_expected_attach_type(found, static_cast<bpf_attach_type>(type));
  }
}

void BpfObject::share_map(const char* map, int other_fd) {
  const int status = bpf_map__reuse_fd(bpf_object__find_map_by_name(object_.get(), map), other_fd);
  if (status != 0) throw failure(fmt::format("share its table {}", map), -status);
}

void BpfObject::share_maps(const BpfObject& twin, const char* but_section) {
  ring_name_ = nullptr;
  const bpf_map* own = but_section != nullptr
                           ? bpf_object__find_map_by_name(twin.object_.get(), but_section)
                           : nullptr;
  bpf_map* ours = nullptr;
  bpf_map* theirs = nullptr;
  bpf_object__for_each_map(theirs, twin.object_.get()) {
    ours = bpf_object__next_map(object_.get(), ours);
    const int status = theirs == own ? 0 : bpf_map__reuse_fd(ours, bpf_map__fd(theirs));
    if (status != 0) throw failure("share its tables", -status);
  }
}

void BpfObject::load() {
  if (const int status = bpf_object__load(object_.get()); status != 0) {
    throw failure("load its BPF programs", -status);
  }
  core_types_.reset();
  if (ring_name_ == nullptr || map_fd(ring_name_) < 0) return;
  const auto take = [](void* self, void* record, std::size_t size) {
    const RingVisitor*& visitor = static_cast<BpfObject*>(self)->ring_visitor_;
    (*visitor)({static_cast<const std::byte*>(record), size});
    return visitor != nullptr ? 0 : -EINTR;
  };
  ring_.reset(ring_buffer__new(map_fd(ring_name_), take, this, nullptr));
  if (!ring_) throw failure("map its ring", errno);
}

std::unique_ptr<BpfObject> BpfObject::with_constants(Bytes values, const char* section) const {
  auto copy = std::make_unique<BpfObject>(name_, code_);
  copy->set_constants(values, section);
  copy->share_maps(*this, section);
  for (bpf_program* program : copy->programs("")) {
    bpf_program__set_autoload(program, will_load(bpf_program__name(program)));
  }
  return copy;
}

void BpfObject::take_over(const bpf_link* iterator) {
  const auto slot_of = [](const bpf_program* program) {
    return fmt::format("after_{}", bpf_program__name(program));
  };
  const auto iterates = [&](const bpf_program* program) {
    return iterator != nullptr && bpf_program__expected_attach_type(program) == BPF_TRACE_ITER;
  };
  for (bpf_program* program : programs("")) {
    const bool has_slot =
        bpf_object__find_map_by_name(object_.get(), slot_of(program).c_str()) != nullptr;
    bpf_program__set_autoload(program, has_slot || iterates(program));
  }
  load();
  for (const bpf_program* program : programs("")) {
    if (!iterates(program)) {
      set_descriptor(slot_of(program).c_str(), 0, bpf_program__fd(program));
    } else if (bpf_link_update(bpf_link__fd(iterator), bpf_program__fd(program), nullptr) != 0) {
      throw failure("replace its BPF iterator", errno);
    }
  }
}

void BpfObject::read_ring(const RingVisitor& visit) {
  ring_visitor_ = &visit;
  ring_buffer__consume(ring_.get());
  ring_visitor_ = nullptr;
}

int BpfObject::map_fd(const char* map) const {
  return bpf_object__find_map_fd_by_name(object_.get(), map);
}

int BpfObject::program_fd(const char* program) const {
  return bpf_program__fd(bpf_object__find_program_by_name(object_.get(), program));
}

void BpfObject::set(const char* map, const void* key, const void* value) const {
  if (bpf_map_update_elem(map_fd(map), key, value, BPF_ANY) != 0) {
    throw failure(fmt::format("fill its table {}", map), errno);
  }
}

void BpfObject::set_descriptor(const char* map, std::uint32_t slot, int fd) const {
  if (fd >= 0) return set(map, &slot, &fd);
  bpf_map_delete_elem(map_fd(map), &slot);
}

void* BpfObject::map_bytes(const char* map, std::size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd(map), 0);
  if (memory == MAP_FAILED) throw failure(fmt::format("map its table {}", map), errno);
  mappings_.emplace_back(static_cast<std::byte*>(memory), size);
  return memory;
}

BpfLink BpfObject::attach(const char* program, const char* tracepoint) const {
  const bpf_program* found = bpf_object__find_program_by_name(object_.get(), program);
  BpfLink link(tracepoint != nullptr ? bpf_program__attach_raw_tracepoint(found, tracepoint)
                                     : bpf_program__attach(found));
  if (!link) throw failure(fmt::format("attach its BPF program {}", program), errno);
  return link;
}

std::vector<BpfLink> BpfObject::attach_all(std::string_view prefix) const {
  std::vector<BpfLink> links;
  for (bpf_program* program : programs(prefix)) links.push_back(attach(bpf_program__name(program)));
  return links;
}

BpfLink BpfObject::attach_kprobe(const char* program, const char* function) const {
  const bpf_program* found = bpf_object__find_program_by_name(object_.get(), program);
  return BpfLink(bpf_program__attach_kprobe(found, false, function));
}

BpfLink BpfObject::attach_uprobe(const char* program, const std::string& path,
                                 const char* function) const {
  bpf_uprobe_opts options{};
  options.sz = sizeof options;
  options.func_name = function;
  BpfLink link(bpf_program__attach_uprobe_opts(
      bpf_object__find_program_by_name(object_.get(), program), -1, path.c_str(), 0, &options));
  if (!link) throw failure("probe " + path, errno);
  return link;
}

bool BpfObject::run(const char* program) const {
  bpf_test_run_opts options{};
  options.sz = sizeof options;
  return bpf_prog_test_run_opts(program_fd(program), &options) == 0;
}

std::uint64_t BpfObject::missed_runs(std::string_view prefix) const {
  std::uint64_t missed = 0;
  for (const bpf_program* program : programs(prefix)) {
    bpf_prog_info info{};
    std::uint32_t size = sizeof info;
    if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0) {
      missed += info.recursion_misses;
    }
  }
  return missed;
}

}  // namespace oprof

#endif
