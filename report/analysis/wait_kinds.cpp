#include "report/analysis/wait_kinds.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

bool matches_one_of(const std::string& name, std::initializer_list<const char*> globs) {
  return std::ranges::any_of(globs, [&](const char* glob) { return glob_matches(glob, name); });
}

// The scheduler's own functions, such as io_schedule and __mutex_lock, are on no stored stack.
WaitKind kind_of_kernel_function(const std::string& name) {
  if (matches_one_of(name, {"futex_lock_pi", "*sys_flock", "fcntl_setlk", "*rwsem_*", "down_read*",
                            "down_write*", "*mmap_read_lock*", "*mmap_write_lock*"})) {
    return WaitKind::kLock;
  }
  if (matches_one_of(name, {"folio_wait_*", "*folio_lock*", "wait_on_page_*", "*filemap_*",
                            "__wait_on_buffer", "submit_bio_wait", "blk_*", "*iomap_dio_*",
                            "balance_dirty_pages*", "*fsync*", "*fdatasync", "ksys_sync",
                            "handle_mm_fault", "jbd2_*", "ext4_*", "xfs_*", "btrfs_*", "nfs_*"})) {
    return WaitKind::kDisk;
  }
  if (matches_one_of(name, {"*pipe_write", "sk_stream_wait_*", "sock_alloc_send_pskb",
                            "*inet_stream_connect", "unix_wait_for_peer"})) {
    return WaitKind::kOutput;
  }
  if (matches_one_of(name, {"*nanosleep*", "do_wait", "kernel_clone", "*sigsuspend",
                            "*sigtimedwait", "*sys_pause", "get_signal", "tty_read"})) {
    return WaitKind::kSleep;
  }
  return matches_one_of(name, {"*pipe_read", "sock_recvmsg", "*_stream_read_generic",
                               "tcp_recvmsg*", "udp*_recvmsg"})
             ? WaitKind::kInput
             : WaitKind::kWork;
}

// Locks, condition variables and queues all end in a futex, so only these frames tell them apart.
WaitKind kind_of_user_function(const std::string& name) {
  if (matches_one_of(
          name, {"*lll_lock_wait*", "*pthread_mutex_*lock*", "*pthread_rwlock_*lock*", "mtx_lock",
                 "flock", "*::lock_contended*", "*::read_contended*", "*::write_contended*",
                 "parking_lot::*::lock_*slow*", "absl::*Mutex::LockSlow*", "runtime.lock2",
                 "ObjectMonitor::enter*", "*java.util.concurrent.locks.*Lock.lock*",
                 "*java.util.concurrent.locks.*Lock.tryLock",
                 "*java.util.concurrent.locks.StampedLock.acquire*", "take_gil",
                 "PyEval_RestoreThread", "ProcSleep", "LWLockAcquire*"})) {
    return WaitKind::kLock;
  }
  if (matches_one_of(name, {"fsync", "fdatasync"})) return WaitKind::kDisk;
  return matches_one_of(name, {"*nanosleep*", "*pthread_join", "*pthread_clockjoin*", "wait4",
                               "waitpid", "Thread.join", "java.lang.Thread.join",
                               "java.lang.Thread.sleep*", "Thread#join", "Thread#value",
                               "Kernel#sleep", "java.util.concurrent.ThreadPoolExecutor.getTask",
                               "java.util.concurrent.ForkJoinPool.awaitWork"})
             ? WaitKind::kSleep
             : WaitKind::kWork;
}

// Ruby's, which also run the script's code once they have the lock.
bool locks_and_calls(const std::string& name) {
  return matches_one_of(name, {"Thread::Mutex#lock", "Thread::Mutex#synchronize", "Monitor#enter",
                               "Monitor#synchronize", "rb_threadptr_execute_interrupts*"});
}

// Its only condition variables are its interpreter lock's, whose functions have no names where it
// is stripped.
bool is_python(const Image& image) {
  return matches_one_of(std::string(image_name(image)), {"python[23]*", "libpython[23]*"});
}

// By the file that takes it. Python builds its conditions, queues and pools from locks.
WaitKind kind_of_python_lock(std::string_view file) {
  if (file.ends_with("futures/thread.py")) return WaitKind::kSleep;
  const std::string_view name = base_name(file);
  return name == "threading.py" || name == "queue.py" || file.ends_with("multiprocessing/pool.py")
             ? WaitKind::kWork
             : WaitKind::kLock;
}

}  // namespace

WaitKinds::Hint WaitKinds::hint_of(FunctionId function) {
  std::optional<Hint>& hint = by_function_[function];
  if (hint) return *hint;
  const std::string& name = functions_.name(function);
  if (functions_.image(function).in_kernel()) return *(hint = {kind_of_kernel_function(name)});
  hint = {.kind = kind_of_user_function(name),
          .is_python_lock = matches_one_of(name, {"PyThread_acquire_lock*", "_PyMutex_LockTimed"}),
          .is_condition = matches_one_of(name, {"*pthread_cond_*wait*"}),
          .is_in_python = is_python(functions_.image(function)),
          .locks_and_calls = locks_and_calls(name)};
  return *hint;
}

WaitKind WaitKinds::of(const Count& count) {
  const Profile& profile = functions_.profile();
  // A kernel thread's work is to wait for disks.
  if (profile.images[profile.tasks[count.task].application].in_kernel()) return WaitKind::kSleep;
  WaitKind kind = WaitKind::kWork;
  bool in_python_lock = false;
  bool in_condition = false;
  bool in_script = false;
  const auto visit = [&](LocationId location) {
    const FunctionId function = functions_.at(location);
    const Hint hint = hint_of(function);
    kind = std::max(kind, hint.kind);
    if ((in_condition && hint.is_in_python) || (!in_script && hint.locks_and_calls)) {
      kind = WaitKind::kLock;
    }
    in_condition = hint.is_condition;
    in_script |= is_script(functions_.symbol(function));
    in_python_lock |= hint.is_python_lock;
    const StringId file = functions_.symbol(function).definition.file;
    if (!in_python_lock || file == kEmptyString) return;
    in_python_lock = false;
    kind = std::max(kind, kind_of_python_lock(profile.strings[file]));
  };
  visit(count.leaf);
  profile.walk(count.callers, visit);
  return kind;
}

}  // namespace oprof
