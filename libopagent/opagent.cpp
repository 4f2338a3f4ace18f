// OProfile's interface for JITs, on a jitdump. The two differ in two ways:
//
// - A jitdump wants a function's lines before the function, and here they come after. So they are
//   written with the function's record once more, whose time makes it replace the first.
// - A jitdump cannot say that code is gone. It is said to have moved to a place without a size.
#include "libopagent/opagent.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <limits>
#include <map>
#include <mutex>
#include <new>
#include <optional>
#include <span>
#include <system_error>

#include "libop/image/jitdump_records.h"
#include "libopagent/dump_file.h"

namespace oprof {
namespace {

[[noreturn]] void refuse(int errnum) { throw std::system_error(errnum, std::generic_category()); }

std::string record_of(std::uint32_t kind, std::string_view body) {
  const std::size_t size = sizeof(JitDumpRecord) + body.size();
  if (size > std::numeric_limits<std::uint32_t>::max()) refuse(EOVERFLOW);
  const JitDumpRecord head{kind, static_cast<std::uint32_t>(size), DumpFile::now()};
  return std::string(bytes_of_part(head)).append(body);
}

// There is one for each process, whatever the number of handles, as a recorder reads one file.
class Agent {
 public:
  void load(std::string_view name, std::uint64_t address, const void* code, unsigned size) {
    const JitDumpLoad load{static_cast<std::uint32_t>(getpid()),
                           static_cast<std::uint32_t>(gettid()),
                           address,
                           address,
                           size,
                           ++loads_};
    std::string body(bytes_of_part(load));
    body.append(name).push_back('\0');
    if (code != nullptr) body.append(static_cast<const char*>(code), size);
    const auto key = reinterpret_cast<std::uintptr_t>(code);
    forget(address);
    functions_[address] = {file.append(record_of(kCodeLoad, body)), load.index, key};
    if (code != nullptr) address_of_code_[key] = address;
    if (early_lines_ && (early_lines_->code == key || early_lines_->code == address)) {
      write_lines(address, early_lines_->lines);
    }
    early_lines_.reset();
  }

  void add_lines(std::uintptr_t code, std::span<const debug_line_info> entries) {
    std::string lines(bytes_of_part(std::uint64_t{entries.size()}));
    for (const debug_line_info& entry : entries) {
      lines.append(bytes_of_part(std::uint64_t{entry.vma}));
      lines.append(bytes_of_part(std::array<std::uint32_t, 2>{entry.lineno, 0}));
      lines.append(entry.filename != nullptr ? entry.filename : "").push_back('\0');
    }
    const auto known = address_of_code_.find(code);
    const std::uint64_t address = known != address_of_code_.end() ? known->second : code;
    if (functions_.contains(address)) return write_lines(address, lines);
    early_lines_ = {code, std::move(lines)};
  }

  void unload(std::uint64_t address) {
    const auto function = functions_.find(address);
    if (function == functions_.end()) return;
    const JitDumpMove move{static_cast<std::uint32_t>(getpid()),
                           static_cast<std::uint32_t>(gettid()),
                           0,
                           address,
                           0,
                           0,
                           function->second.index};
    file.append(record_of(kCodeMove, bytes_of_part(move)));
    forget(address);
  }

  DumpFile file;
  std::size_t handles = 0;

 private:
  struct Function {
    DumpFile::Place record;
    std::uint64_t index = 0;
    std::uintptr_t code = 0;
  };
  struct EarlyLines {
    std::uintptr_t code = 0;
    std::string lines;
  };

  void write_lines(std::uint64_t address, std::string_view lines) {
    file.append(record_of(kDebugInfo, std::string(bytes_of_part(address)).append(lines)) +
                file.read(functions_.at(address).record));
  }

  void forget(std::uint64_t address) {
    const auto function = functions_.extract(address);
    if (!function) return;
    // The same buffer may since have held another function's code.
    const auto known = address_of_code_.find(function.mapped().code);
    if (known != address_of_code_.end() && known->second == address) address_of_code_.erase(known);
  }

  std::map<std::uint64_t, Function> functions_;  // By address.
  std::map<std::uintptr_t, std::uint64_t> address_of_code_;
  std::optional<EarlyLines> early_lines_;  // They may be the next function's.
  std::uint64_t loads_ = 0;
};

std::mutex agent_mutex;
Agent* the_agent = nullptr;  // Never destroyed: a JIT's threads may outlive exit()'s handlers.

template <typename Action>
int as_c_call(Action action) {
  try {
    action();
    return 0;
  } catch (const std::system_error& error) {
    errno = error.code().value();
  } catch (const std::exception&) {
    errno = ENOMEM;
  }
  return -1;
}

template <typename Action>
int with_agent(op_agent_t handle, bool has_arguments, Action action) {
  return as_c_call([&] {
    const std::lock_guard lock(agent_mutex);
    if (handle == nullptr || handle != the_agent || the_agent->handles == 0 || !has_arguments) {
      refuse(EINVAL);
    }
    action(*the_agent);
  });
}

// A child may run its parent's code, and never call us. If this fails, its next call tries again.
void follow_fork() {
  const int errnum = errno;
  if (the_agent->handles != 0) as_c_call([] { the_agent->file.follow_fork(); });
  agent_mutex.unlock();
  errno = errnum;
}

}  // namespace
}  // namespace oprof

using oprof::Agent;

op_agent_t op_open_agent() {
  using namespace oprof;
  const int status = as_c_call([] {
    const std::lock_guard lock(agent_mutex);
    if (the_agent == nullptr) {
      the_agent = new Agent;
      pthread_atfork([] { agent_mutex.lock(); }, [] { agent_mutex.unlock(); }, follow_fork);
    }
    ++the_agent->handles;
  });
  return status == 0 ? the_agent : nullptr;
}

int op_close_agent(op_agent_t agent) {
  return oprof::with_agent(agent, true, [](Agent& open) { --open.handles; });
}

int op_write_native_code(op_agent_t agent, const char* symbol_name, uint64_t vma, const void* code,
                         unsigned int size) {
  return oprof::with_agent(agent, symbol_name != nullptr,
                           [&](Agent& open) { open.load(symbol_name, vma, code, size); });
}

int op_write_debug_line_info(op_agent_t agent, const void* code, size_t count,
                             const debug_line_info* lines) {
  return oprof::with_agent(agent, lines != nullptr || count == 0, [&](Agent& open) {
    if (count != 0) open.add_lines(reinterpret_cast<std::uintptr_t>(code), {lines, count});
  });
}

int op_unload_native_code(op_agent_t agent, uint64_t vma) {
  return oprof::with_agent(agent, true, [&](Agent& open) { open.unload(vma); });
}

int op_major_version() { return 1; }
int op_minor_version() { return 0; }
