#include "daemon/kernel/kernel_namer.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <set>

#include "daemon/kernel/kernel_images.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

TEST_CASE("the kernel's own answers agree with /proc/kallsyms, function by function") {
  const std::unique_ptr<KernelNamer> namer = KernelNamer::open();
  SKIP_UNLESS(namer != nullptr, "it needs root, and Linux 5.16 with BPF");
  const std::string listing = try_read_file("/proc/kallsyms").value_or("");
  std::map<std::uint64_t, std::set<std::string_view>> aliases;
  for (const std::string_view line : split(listing, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() == 3) aliases[parse_unsigned(words[0], 16).value_or(0)].insert(words[2]);
  }

  std::size_t compared = 0;
  std::string wrong;
  const auto end = aliases.lower_bound(namer->text().end);
  for (auto symbol = aliases.lower_bound(namer->text().start); symbol != end; ++symbol) {
    const auto& [start, names] = *symbol;
    const std::uint64_t size = std::next(symbol)->first - start;
    const NamedCode found = namer->function_at(start + size - 1).value_or(NamedCode{});
    const bool native = !found.name.starts_with("__ia32_sys_") ||
                        !names.contains("__x64_sys_" + found.name.substr(11));
    if (found.start != start || found.size != size || !names.contains(found.name) || !native) {
      wrong += std::string(*names.begin()) + " as " + found.name + "\n";
    }
    ++compared;
  }
  CHECK(compared > 1000);
  CHECK(wrong.substr(0, 1000).empty());
  CHECK_FALSE(namer->function_at(namer->text().end));
}

TEST_CASE("a BPF program that was not announced is named without a reading of /proc/kallsyms") {
  SKIP_UNLESS(KernelNamer::open() != nullptr, "it needs root, and Linux 5.16 with BPF");
  // Each BPF instruction is a word: r0 = 0, and exit.
  const std::uint64_t code[] = {0xb7, 0x95};
  bpf_attr load;
  std::memset(&load, 0, sizeof load);
  load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
  load.insns = reinterpret_cast<std::uintptr_t>(code);
  load.insn_cnt = std::size(code);
  load.license = reinterpret_cast<std::uintptr_t>("GPL");
  std::string_view("unannounced").copy(load.prog_name, sizeof load.prog_name - 1);
  const UniqueFd program(static_cast<int>(::syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load)));
  const std::string line = run("grep -m 1 'bpf_prog_.*_unannounced' /proc/kallsyms").out;
  const std::vector<std::string_view> words = split_words(line);
  SKIP_UNLESS(words.size() >= 3, "BPF programs are not compiled here");
  const std::uint64_t address = parse_unsigned(words[0], 16).value_or(0) + 1;

  ImageWorkers workers({});
  KernelImages kernel(workers);
  REQUIRE(eventually([&] { return kernel.view() != nullptr; }));
  const Nanoseconds now = monotonic_now();
  const CodeImage* image = kernel.image_outside_text(address, now);
  REQUIRE(workers.stop());
  REQUIRE(image != nullptr);
  CHECK(image->function_at(address, now).value_or(NamedCode{}).name == words[2]);
  CHECK_FALSE(kernel.view()->is_complete());
}

}  // namespace
}  // namespace oprof::test
