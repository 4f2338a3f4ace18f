// Takes the place of libbpf in a build without BPF. No BpfObject can be made there.
#ifdef OPROF_BPF_LACK

#include "daemon/bpf/bpf_object.h"
#include "daemon/bpf/kernel_types.h"

namespace oprof {

std::optional<Error> bpf_obstacle(const std::string& what) {
  return Error("cannot record " + what + ": oprof was built without " OPROF_BPF_LACK,
               "build it with clang and libbpf-dev installed");
}

std::uint32_t possible_cpu_count() { return 1; }

BpfObject::BpfObject(const std::string& name, Bytes, bool) { throw *bpf_obstacle(name); }
BpfObject::~BpfObject() = default;
void BpfCloser::operator()(bpf_link*) const {}
void BpfCloser::operator()(bpf_object*) const {}
void BpfCloser::operator()(ring_buffer*) const {}
void BpfObject::resize_map(const char*, std::uint32_t) {}
void BpfObject::set_constants(Bytes, const char*) {}
void BpfObject::leave_out(const char*) {}
void BpfObject::share_map(const char*, int) {}
void BpfObject::load_only(const std::string&) {}
void BpfObject::share_maps(const BpfObject&, const char*) {}
void BpfObject::load() {}
std::unique_ptr<BpfObject> BpfObject::with_constants(Bytes, const char*) const { return nullptr; }
void BpfObject::take_over(const bpf_link*) {}
int BpfObject::map_fd(const char*) const { return -1; }
int BpfObject::program_fd(const char*) const { return -1; }
void BpfObject::set(const char*, const void*, const void*) const {}
void BpfObject::set_descriptor(const char*, std::uint32_t, int) const {}
void* BpfObject::map_bytes(const char*, std::size_t) { return nullptr; }
void BpfObject::read_ring(const RingVisitor&) {}
std::vector<BpfLink> BpfObject::attach_all(std::string_view) const { return {}; }
BpfLink BpfObject::attach(const char*, const char*) const { return {}; }
BpfLink BpfObject::attach_uprobe(const char*, const std::string&, const char*) const { return {}; }
bool BpfObject::run(const char*) const { return false; }

KernelTypes::KernelTypes() = default;
std::string KernelTypes::subset(std::initializer_list<const char*>) const { return {}; }
std::optional<std::uint32_t> KernelTypes::offset_of(const char*,
                                                    std::initializer_list<std::string_view>) const {
  return std::nullopt;
}

}  // namespace oprof

#endif
