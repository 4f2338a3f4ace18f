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

Capture& CaptureDecoder::rest() {
  SampleCapture& next = next_ ? *next_ : next_.emplace();
  if (!next.rest) next.rest = std::make_unique<Capture>();
  return *next.rest;
}

void CaptureDecoder::add(Bytes payload, std::uint32_t tid) {
  const auto kind = ByteReader(payload).read<std::uint32_t>();
  // An earlier capture may have had no sample: the kernel may leave one out, or lose it.
  if (tid != std::exchange(tid_, tid) || kind == bpf::kStacksCapture ||
      kind == bpf::kOnlyStackPiece || (next_ && next_->rest && !next_->rest->script.empty())) {
    next_.reset();
  }
  if (kind == bpf::kStackPiece || kind == bpf::kOnlyStackPiece) add_piece(ByteReader(payload));
  if (kind == bpf::kScriptCapture) rest().script.assign(payload.begin(), payload.end());
  if (kind == bpf::kStacksCapture) {
    const auto first = ByteReader(payload).read<bpf::stacks_capture>();
    rest().goroutine_sp = first.goroutine_sp;
    rest().goroutine_pc = first.goroutine_pc;
  }
}

void CaptureDecoder::add_piece(ByteReader payload) {
  const auto piece = payload.read<bpf::stack_piece>();
  const Bytes bytes = payload.take(piece.size);
  SampleCapture& next = next_ ? *next_ : next_.emplace();
  if (next.stack_address == 0) {
    next.stack_address = piece.stack_start;
    next.word_below_stack = piece.word_below;
  }
  if (piece.kind == bpf::kOnlyStackPiece && bytes.size() == piece.stack_end - piece.stack_start) {
    next.stack = bytes;
  } else {
    rest().pieces.push_back({piece.address, bytes});
  }
}

SampleCapture* CaptureDecoder::take(std::uint32_t tid) {
  std::optional<SampleCapture> next = std::exchange(next_, std::nullopt);
  return next && tid == tid_ ? &of_pass_.emplace_back(std::move(*next)) : nullptr;
}

void CaptureDecoder::end_pass() {
  of_pass_.clear();
  if (!next_) return;
  carried_ = std::vector(next_->stack.begin(), next_->stack.end());
  next_->stack = carried_;
  if (next_->rest) next_->rest->detach();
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
  // The rest is for samples, so that stacks are cut short before any of those is lost.
  reader->room_ = ring_bytes / 4 * 3;
  reader->sample_copy_ = stack_copy != 0 ? stack_copy - kMostTrimmed : 0;
  return reader;
}

CaptureReader::~CaptureReader() {
  if (hook_) hook_->disconnect(cpu_, event_.get());
}

void CaptureReader::set_enabled(bool enabled) {
  if (!enabled) return hook_->disconnect(cpu_, event_.get());
  ioctl(event_.get(), PERF_EVENT_IOC_ENABLE, 0);
  hook_->connect(cpu_, event_.get(), room_, sample_copy_);
  begin_pass();  // It may be in the middle of one.
}

void CaptureReader::begin_pass() { sent_before_pass_ = hook_->sent(cpu_); }

void CaptureReader::on_own_record(Bytes record) {
  ByteReader reader(record);
  const std::uint32_t tid = read_sampled_tid(reader, /*has_ip=*/false);
  reader.skip(16);
  decoder_.add(reader.take(reader.read<std::uint32_t>()), tid);
}

SampleCapture* CaptureReader::on_sample(Bytes record) {
  if (decoder_.is_empty()) return nullptr;
  ByteReader reader(record);
  return decoder_.take(read_sampled_tid(reader, /*has_ip=*/true));
}

void CaptureReader::end_pass() { decoder_.end_pass(); }

std::uint64_t CaptureReader::make_room() {
  return hook_->make_room(cpu_, event_.get(), sent_before_pass_, room_);
}

}  // namespace oprof
