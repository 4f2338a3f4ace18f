#include "libop/ipc/status_page.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <boost/interprocess/mapped_region.hpp>
#include <csignal>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/fields.h"
#include "libop/ipc/file_lock.h"
#include "libop/ipc/process_status.h"
#include "libop/ipc/protocol.h"

namespace oprof {
namespace {

namespace interprocess = boost::interprocess;

constexpr std::string_view kPageFormat = "oprof status 1";

// The writer fills the slot that is not current and then counts the edition up. So a writer
// frozen at any point leaves a whole edition, and a reader retries only if it was overtaken.
struct SharedPage {
  struct Slot {
    std::uint64_t size;
    char bytes[kLargestMessage + 16384];
  };
  std::atomic<std::uint64_t> edition;
  Slot slots[2];
};

// Boost's own file_mapping would leave its descriptor open across exec.
struct MappableFd {
  int fd;
  [[nodiscard]] interprocess::mapping_handle_t get_mapping_handle() const { return {fd, false}; }
};

interprocess::mapped_region map_page(int fd, interprocess::mode_t mode, const std::string& path) {
  try {
    return {MappableFd{fd}, mode, 0, sizeof(SharedPage)};
  } catch (const interprocess::interprocess_exception& error) {
    throw os_error("cannot map " + path, error.get_native_error());
  }
}

// A write to a mapped page that needs a new block raises SIGBUS on a full disk. So take the
// blocks now, and ask a copy-on-write file system to overwrite them in place.
void reserve_page(int fd, const std::string& path) {
  int attributes = FS_NOCOW_FL;
  ::ioctl(fd, FS_IOC_SETFLAGS, &attributes);
  if (const int errnum = ::posix_fallocate(fd, 0, sizeof(SharedPage))) {
    throw os_error("cannot write " + path, errnum);
  }
}

// The fields of fixed size, in their order on the page.
template <typename Status, typename Visit>
void for_each_number(Status& status, Visit visit) {
  const auto each = [&](auto&... numbers) { (visit(numbers), ...); };
  each(status.pid, status.started, status.updated, status.last_commit, status.samples,
       status.unmapped_samples, status.truncated_stacks, status.lost_samples, status.overhead,
       status.ring_bytes, status.stack_copy_bytes, status.cpus, status.processes, status.cpu_time);
}

std::string encode_status(const DaemonStatus& status) {
  std::string out;
  put_text(out, kPageFormat);
  for_each_number(status, [&](auto number) { put_value(out, number); });
  put_number(out, status.sampling ? 1 : 0);
  put_text(out, status.storage_error);
  put_text(out, status.settings);
  put_number(out, status.losses.size());
  for (const Loss& loss : status.losses) {
    put_value(out, loss.cause);
    put_number(out, loss.count);
  }
  put_number(out, status.events.size());
  for (const EventStatus& event : status.events) {
    put_text(out, event.spec);
    put_number(out, event.samples);
    put_value(out, event.share_running);
  }
  for (const std::string& notice : status.notices) {
    if (out.size() + notice.size() < kLargestMessage) put_text(out, notice);
  }
  return out;
}

std::optional<DaemonStatus> decode_status(std::string_view bytes) {
  ByteReader in(bytes_of(bytes));
  if (take_text(in) != kPageFormat) return std::nullopt;
  DaemonStatus status;
  for_each_number(status, [&]<typename Number>(Number& number) { number = in.read<Number>(); });
  status.sampling = take_number(in) != 0;
  status.storage_error = take_text(in);
  status.settings = take_text(in);
  for (std::uint64_t left = take_number(in); left > 0 && in.ok(); --left) {
    status.losses.push_back({in.read<LossCause>(), take_number(in)});
  }
  for (std::uint64_t left = take_number(in); left > 0 && in.ok(); --left) {
    status.events.push_back({take_text(in), take_number(in), in.read<double>()});
  }
  while (!in.at_end()) status.notices.push_back(take_text(in));
  return in.ok() ? std::optional(status) : std::nullopt;
}

// The kernel takes a while to close the files of a process after kill -9.
bool is_being_killed(pid_t pid) {
  const std::string pending = process_status_field(std::to_string(pid), "ShdPnd");
  return (parse_unsigned(pending, 16).value_or(0) >> (SIGKILL - 1) & 1) != 0;
}

std::string copy_edition(const SharedPage& page) {
  for (;;) {
    const std::uint64_t edition = page.edition.load(std::memory_order_acquire);
    const SharedPage::Slot& slot = page.slots[edition % 2];
    std::string bytes(slot.bytes, std::min<std::uint64_t>(slot.size, sizeof slot.bytes));
    if (page.edition.load(std::memory_order_acquire) == edition) return bytes;
  }
}

}  // namespace

struct StatusPage::Mapping {
  UniqueFd file;  // Locked, which is how readers know that the daemon lives.
  interprocess::mapped_region region;
};

StatusPage::StatusPage(const std::string& directory, std::optional<gid_t> readers,
                       const DaemonStatus& first)
    : path_(directory + "/status"), mapping_(std::make_unique<Mapping>()) {
  const std::string draft = directory + "/.oprof_status";
  const auto check = [&](bool succeeded) {
    const int errnum = errno;
    if (!succeeded) throw os_error("cannot write " + path_, errnum);
  };
  ::unlink(path_.c_str());
  ::unlink(draft.c_str());
  mapping_->file.reset(::open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const int fd = mapping_->file.get();
  check(fd >= 0 && try_lock_file(fd, draft));
  reserve_page(fd, path_);
  mapping_->region = map_page(fd, interprocess::read_write, path_);
  publish(first);
  if (readers)
    check(::fchown(fd, static_cast<uid_t>(-1), *readers) == 0 && ::fchmod(fd, 0640) == 0);
  check(::rename(draft.c_str(), path_.c_str()) == 0);
}

StatusPage::~StatusPage() {
  if (is_file_at(mapping_->file.get(), path_)) ::unlink(path_.c_str());
}

void StatusPage::publish(const DaemonStatus& status) {
  auto& page = *static_cast<SharedPage*>(mapping_->region.get_address());
  const std::string bytes = encode_status(status);
  SharedPage::Slot& slot = page.slots[(page.edition.load() + 1) % 2];
  slot.size = bytes.copy(slot.bytes, sizeof slot.bytes);
  page.edition.fetch_add(1);
}

bool is_status_page(const std::string& path) {
  const UniqueFd file = open_regular_file(path);
  return file && !read_link(path) && ::lseek(file.get(), 0, SEEK_END) == sizeof(SharedPage) &&
         try_read_file(path).value_or("").find(kPageFormat) != std::string::npos;
}

std::optional<DaemonStatus> read_daemon_status(const std::string& directory) {
  const std::string path = directory + "/status";
  const UniqueFd file = open_regular_file(path);
  if (!file && errno == EACCES) {
    throw os_error("cannot read the daemon's status in " + directory, EACCES, kHowToGetAccess);
  }
  if (!file || !is_file_locked(file.get())) return std::nullopt;

  std::optional<DaemonStatus> status;
  if (::lseek(file.get(), 0, SEEK_END) == sizeof(SharedPage)) {
    const interprocess::mapped_region region = map_page(file.get(), interprocess::read_only, path);
    status = decode_status(copy_edition(*static_cast<const SharedPage*>(region.get_address())));
  }
  if (!status) {
    throw Error("the daemon of " + directory + " is of another version of oprof",
                "end it with `kill $(cat " + directory + "/lock)`, and start it again");
  }
  return is_being_killed(status->pid) ? std::nullopt : status;
}

}  // namespace oprof
