#include "report/analysis/contexts.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace oprof {
namespace {

// The first names of every Contexts.
enum : Contexts::Id { kNoEntry, kInUser, kInKernel, kInKernelThread, kInUnknownCall };
constexpr std::string_view kCallPrefix = "syscall ";

struct KernelEntry {
  std::string_view prefix;  // Of the function's name; a final '$' asks for all of it.
  std::string_view context;
};

// For x86 and arm64, since Linux 5.4. The first that matches counts.
constexpr auto kKernelEntries = std::to_array<KernelEntry>({
    {"asm_exc_page_fault", "page fault"},
    {"exc_page_fault", "page fault"},
    {"page_fault$", "page fault"},
    {"async_page_fault$", "page fault"},
    {"do_page_fault", "page fault"},
    {"do_user_addr_fault", "page fault"},
    {"do_mem_abort", "page fault"},
    {"el0_da$", "page fault"},
    {"el0_ia$", "page fault"},
    {"asm_exc_", "exception"},
    {"el0_undef", "exception"},
    {"el0_fpsimd_", "exception"},
    {"asm_sysvec_", "interrupt"},
    {"sysvec_", "interrupt"},
    {"asm_common_interrupt", "interrupt"},
    {"common_interrupt", "interrupt"},
    {"apic_timer_interrupt", "interrupt"},
    {"do_IRQ", "interrupt"},
    {"el0_interrupt", "interrupt"},
    {"el1_interrupt", "interrupt"},
    {"el0t_64_irq", "interrupt"},
    {"el1h_64_irq", "interrupt"},
    {"el0_irq", "interrupt"},
    {"el1_irq", "interrupt"},
    {"__do_softirq", "softirq"},
    {"handle_softirqs", "softirq"},
    {"__softirqentry_text_start", "softirq"},
    {"do_idle", "idle"},
    {"cpu_startup_entry", "idle"},
    {"entry_SYSCALL_", "syscall"},
    {"entry_SYSENTER_", "syscall"},
    {"entry_INT80_", "syscall"},
    {"do_syscall_64", "syscall"},
    {"do_fast_syscall_32", "syscall"},
    {"do_int80_", "syscall"},
    {"syscall_return_via_sysret", "syscall"},
    {"el0_svc", "syscall"},
    // A call's own function often jumps to one of these, and so leaves no frame.
    {"ksys_mmap_pgoff", "syscall mmap"},
    {"vm_mmap_pgoff", "syscall mmap"},
    {"do_readv", "syscall readv"},
    {"do_writev", "syscall writev"},
    {"do_faccessat", "syscall access"},
    {"do_readlinkat", "syscall readlink"},
    {"do_pipe2", "syscall pipe2"},
    {"do_sys_open", "syscall openat"},
    {"do_mprotect_pkey", "syscall mprotect"},
    {"do_epoll_wait", "syscall epoll_wait"},
});

constexpr auto kCallFunctionPrefixes = std::to_array<std::string_view>(
    {"__x64_sys_", "__ia32_sys_", "__ia32_compat_sys_", "__arm64_sys_", "__arm64_compat_sys_",
     "__se_sys_", "__do_sys_", "__do_compat_sys_", "ksys_", "__sys_"});

// Where the kernel's name for a call is not the one that programs know.
std::string_view public_call_name(std::string_view name) {
  name = name.substr(0, name.find('.'));
  if (name == "newstat" || name == "newlstat" || name == "newfstat" || name == "newuname") {
    return name.substr(3);
  }
  return name == "sendfile64" ? "sendfile" : name;
}

std::string context_entered_by(std::string_view function) {
  for (const KernelEntry& entry : kKernelEntries) {
    if (entry.prefix.ends_with('$') ? function == entry.prefix.substr(0, entry.prefix.size() - 1)
                                    : function.starts_with(entry.prefix)) {
      return std::string(entry.context);
    }
  }
  for (const std::string_view prefix : kCallFunctionPrefixes) {
    if (function.starts_with(prefix)) {
      return std::string(kCallPrefix).append(public_call_name(function.substr(prefix.size())));
    }
  }
  return {};
}

}  // namespace

Contexts::Contexts(const Profile& profile)
    : profile_(profile), names_{"", "user", "kernel", "kernel thread", "syscall"} {
  for (const Symbol& symbol : profile.symbols) {
    const bool in_kernel = profile.images[symbol.image].kind == ImageKind::kKernel;
    by_symbol_.push_back(in_kernel ? intern(context_entered_by(symbol.name)) : kNoEntry);
  }
  by_stack_.assign(profile.stacks.size(), kInUser);
  for (StackId id = kStackRoots; id < by_stack_.size(); ++id) {
    by_stack_[id] = enter(by_stack_[profile.stacks[id].parent], profile.stacks[id].location);
  }
  for (const Labels& labels : profile.labels) {
    const Label* call = find_label(labels, kSyscallKey);
    by_label_.push_back(call != nullptr ? intern(std::string(kCallPrefix) + call->text) : kNoEntry);
  }
}

Contexts::Id Contexts::of(const Count& count) const {
  if (by_label_[count.label] != kNoEntry) return by_label_[count.label];
  const bool leaf_is_label =
      count.label != kNoLabel && profile_.image_at(count.leaf).kind == ImageKind::kAnonymous;
  const Id outer = by_stack_[count.callers];
  const Id context = leaf_is_label ? outer : enter(outer, count.leaf);
  const Image& application = profile_.images[profile_.tasks[count.task].application];
  return context == kInKernel && application.in_kernel() ? kInKernelThread : context;
}

Contexts::Id Contexts::intern(const std::string& name) {
  const auto id = static_cast<Id>(std::ranges::find(names_, name) - names_.begin());
  if (id == names_.size()) names_.push_back(name);
  return id;
}

Contexts::Id Contexts::enter(Id outer, LocationId location) const {
  if (!profile_.image_at(location).in_kernel()) return kInUser;
  const Id entry = by_symbol_[profile_.locations[location].symbol];
  if (entry == kNoEntry) return outer == kInUser ? kInKernel : outer;
  // One call's helpers may bear another call's name, and the outermost is the one that was made.
  const bool within_call = names_[outer].starts_with(kCallPrefix) &&
                           (entry == kInUnknownCall || names_[entry].starts_with(kCallPrefix));
  return within_call ? outer : entry;
}

}  // namespace oprof
