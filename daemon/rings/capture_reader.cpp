#include "daemon/rings/capture_reader.h"

#include <sys/ioctl.h>

#include <utility>

#include "daemon/rings/ring.h"
#include "events/open.h"

namespace oprof {
namespace {

// A record's header and id. Its pid and tid follow, and in ours its time, CPU and payload.
constexpr std::size_t kBeforeIds = sizeof(perf_event_header) + 8;

std::uint32_t read_sampled_tid(ByteReader& record, bool has_ip) {
  record.skip(kBeforeIds + (has_ip ? 8 : 0) + 4);
  return record.read<std::uint32_t>();
}

}  // namespace

std::size_t CaptureDecoder::add(Bytes payload, std::uint32_t tid) {
  const auto kind = ByteReader(payload).read<std::uint32_t>();
  // An earlier capture may have had no sample: the kernel may leave one out, or lose it.
  const bool starts_anew =
      !capture_ || tid != tid_ || kind == bpf::kStacksCapture || !capture_->script.empty();
  if (starts_anew) capture_ = std::make_unique<Capture>();
  tid_ = tid;
  if (kind == bpf::kStackPiece) return add_piece(ByteReader(payload));
  if (kind == bpf::kScriptCapture) capture_->script.assign(payload.begin(), payload.end());
  if (kind == bpf::kStacksCapture) {
    const auto first = ByteReader(payload).read<bpf::stacks_capture>();
    capture_->goroutine_sp = first.goroutine_sp;
    capture_->goroutine_pc = first.goroutine_pc;
  }
  return 0;
}

std::size_t CaptureDecoder::add_piece(ByteReader payload) {
  const auto piece = payload.read<bpf::stack_piece>();
  const Bytes bytes = payload.take(piece.size);
  const std::uint64_t whole = piece.stack_end - piece.stack_start;
  const std::uint64_t offset = piece.address - piece.stack_start;
  if (whole > bpf::kLargestStackCapture || offset > whole) return bytes.size();
  std::vector<Capture::Stack>& stacks = capture_->stacks;
  if (stacks.empty() || stacks.back().address != piece.stack_start) {
    stacks.push_back({piece.stack_start});
    stacks.back().bytes.reserve(whole);
  }
  // A page that was not there gets no address of code, and no 0, which would pass for a root.
  std::vector<std::byte>& copy = stacks.back().bytes;
  copy.resize(offset, std::byte{0xff});
  copy.insert(copy.end(), bytes.begin(), bytes.end());
  return bytes.size();
}

std::unique_ptr<Capture> CaptureDecoder::take(std::uint32_t tid) {
  if (tid != tid_) capture_.reset();
  return std::move(capture_);
}

std::unique_ptr<CaptureReader> CaptureReader::open(std::shared_ptr<SampleHook> hook, int cpu,
                                                   int ring_fd, std::size_t ring_bytes,
                                                   std::uint32_t stack_copy) {
  // The kernel trims a copy to leave room for the rest of its record.
  constexpr std::uint32_t kMostTrimmed = 2048;
  perf_event_attr attr = dummy_attr();
  attr.config = PERF_COUNT_SW_BPF_OUTPUT;
  attr.exclude_kernel = 0;
  attr.sample_period = 1;
  attr.sample_type |= PERF_SAMPLE_RAW;
  std::unique_ptr<CaptureReader> reader(new CaptureReader);
  reader->event_ = try_open_counter(attr, {.pid = -1, .cpu = cpu});
  const int fd = reader->event_.get();
  if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) != 0) return nullptr;
  ioctl(fd, PERF_EVENT_IOC_ID, &reader->id_);
  reader->hook_ = std::move(hook);
  reader->cpu_ = cpu;
  reader->ring_bytes_ = static_cast<std::int64_t>(ring_bytes);
  reader->sample_copy_ = stack_copy - kMostTrimmed;
  return reader;
}

CaptureReader::~CaptureReader() {
  if (hook_) hook_->disconnect(cpu_, event_.get());
}

// So that deep stacks are cut short before any sample is lost. A ring that nobody watches needs
// most of its room for samples.
std::int64_t CaptureReader::wanted_room() const {
  return ring_bytes_ / 4 * (hook_->is_busy() ? 3 : 1);
}

void CaptureReader::set_enabled(bool enabled) {
  if (!enabled) return hook_->disconnect(cpu_, event_.get());
  ioctl(event_.get(), PERF_EVENT_IOC_ENABLE, 0);
  room_ = wanted_room();
  hook_->connect(cpu_, event_.get(), room_, sample_copy_);
}

void CaptureReader::on_own_record(Bytes record) {
  ByteReader reader(record);
  const std::uint32_t tid = read_sampled_tid(reader, /*has_ip=*/false);
  reader.skip(16);
  const std::size_t bytes = decoder_.add(reader.take(reader.read<std::uint32_t>()), tid);
  stack_bytes_of_pass_ += static_cast<std::int64_t>(bytes);
}

std::unique_ptr<Capture>* CaptureReader::keep_for(Bytes record) {
  ByteReader reader(record);
  return &of_pass_.emplace_back(decoder_.take(read_sampled_tid(reader, /*has_ip=*/true)));
}

void CaptureReader::end_pass() {
  if (!of_pass_.empty()) hook_->note_capture();
  of_pass_.clear();
  const std::int64_t before = std::exchange(room_, wanted_room());
  const std::int64_t freed = std::exchange(stack_bytes_of_pass_, 0) + room_ - before;
  if (freed != 0) hook_->add_room(cpu_, event_.get(), freed);
}

}  // namespace oprof
