#include "daemon/collector/replay.h"

#include <poll.h>

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "daemon/collector/slice_writer.h"
#include "daemon/recorder/recorder.h"
#include "libop/base/error.h"
#include "libop/session/directory.h"

namespace oprof {
namespace {

constexpr std::size_t kRecordsPerBatch = 2048;
constexpr Nanoseconds kLongestSlice = kMinute;
constexpr std::uint32_t kFirstToolRecord = 64;  // Types from here on are perf's, not the kernel's.

ImageSettings offline_images(const ReplayConfig& config) {
  return {
      .keep_directory = config.keep_images ? SessionPaths{config.session_directory}.images() : "",
      .vmlinux = config.vmlinux,
      .offline = true,
      .kernel_build_id = config.kernel_build_id,
      .machine = config.machine,
      .log = config.log};
}

}  // namespace

struct Replay::State {
  explicit State(ReplayConfig given)
      : config(std::move(given)),
        images(offline_images(config)),
        recorder(images, {}, config.workers),
        writer(config.profile_directory, config.recording, {}, {}) {}

  [[nodiscard]] const Stream& stream_of(Bytes record) const {
    const auto found = by_id.find(id_of(record, streams[0].attr));
    return found == by_id.end() ? streams[0] : *found->second;
  }

  // There is no ring to overflow, so samples wait for their images here and now.
  void record_batch() {
    std::vector<RecordRef>& records = batch.records;
    if (!started) {
      const auto first = std::find_if(records.begin(), records.end(),
                                      [](const RecordRef& record) { return record.time != 0; });
      if (first != records.end()) {
        started = true;
        slice_start = first->time;
        recorder.open(slice_start);
      }
      // What perf announces of older processes has no time. It is as old as the first record.
      for (auto record = records.begin(); record != first; ++record) record->time = slice_start;
    }
    latest = std::max(latest, records.back().time);
    batch.time.end = latest;
    batch.watermark = has_waits ? latest - kSecond : latest;
    recorder.record(batch);
    while (recorder.has_waiting(latest)) {
      pollfd ready{images.ready_fd(), POLLIN, 0};
      poll(&ready, 1, 200);
      recorder.retry_waiting();
    }
    recorder.end_batch(batch);
    batch.restart();
    if (latest - slice_start >= kLongestSlice || recorder.slice_is_full()) {
      commit(/*final=*/false);
    }
  }

  void commit(bool final) {
    slice_start = ++latest;
    writer.commit(recorder.cut(latest), /*durable=*/false).get();
    if (!final && !writer.status().segment_is_full) return;
    writer.seal().get();
    recorder.end_segment();
  }

  ReplayConfig config;
  ImageRegistry images;
  Recorder recorder;
  SliceWriter writer;
  Batch batch;
  std::vector<Stream> streams;
  std::unordered_map<std::uint64_t, const Stream*> by_id;
  std::vector<RecordRef> pending;
  bool has_waits = false;
  bool started = false;
  Nanoseconds slice_start = 0;
  Nanoseconds latest = 0;
};

Replay::Replay(ReplayConfig config) {
  if (config.events.empty()) throw Error("the recording has no events");
  state_ = std::make_unique<State>(std::move(config));
  state_->recorder.set_clock_offset(state_->config.clock_offset);
  state_->streams.reserve(state_->config.events.size());
  for (const ReplayEvent& event : state_->config.events) {
    state_->streams.push_back({event.attr, state_->recorder.add_event(event.event)});
    for (const std::uint64_t id : event.ids) state_->by_id[id] = &state_->streams.back();
  }
  const auto number_of = [&](std::size_t position) { return state_->streams.at(position).event; };
  std::vector<std::uint32_t> order;
  std::ranges::transform(state_->config.event_order, std::back_inserter(order), number_of);
  state_->has_waits =
      std::ranges::any_of(state_->config.events, &Event::measures_waiting, &ReplayEvent::event);
  state_->recorder.configure({.event_order = std::move(order)});
}

Replay::~Replay() = default;

void Replay::add(Bytes records) {
  while (!records.empty()) {
    const perf_event_header header = header_of(records);
    if (header.size < sizeof header || header.size > records.size()) {
      throw Error("a record in the recording is damaged or cut short");
    }
    const Bytes record = records.first(header.size);
    records = records.subspan(header.size);
    if (header.type >= kFirstToolRecord) continue;
    const Stream& stream = state_->stream_of(record);
    state_->pending.push_back({time_of(record, stream.attr), record, &stream});
  }
}

void Replay::add(const WaitSample& wait) {
  state_->batch.samples.push_back(to_sample(wait, state_->streams.at(wait.event).event,
                                            state_->config.events[wait.event].event.stack_depth));
  // The recorder takes it in as the records reach its time, so there must be one there.
  alignas(8) static constexpr perf_event_header kBlank{0, 0, sizeof kBlank};
  state_->pending.push_back({wait.time, std::as_bytes(std::span(&kBlank, 1)), &state_->streams[0]});
}

void Replay::notice(const std::string& sentence) { state_->recorder.notice(sentence); }

void Replay::flush(std::uint64_t time) {
  std::vector<RecordRef>& pending = state_->pending;
  sort_by_time(pending);
  const auto end = std::partition_point(pending.begin(), pending.end(), [&](const RecordRef& ref) {
    return static_cast<std::uint64_t>(ref.time) < time;
  });
  for (auto next = pending.begin(); next != end;) {
    // Records without a time go with the first that has one.
    const auto timed = std::find_if(next, end, [](const RecordRef& ref) { return ref.time != 0; });
    const auto last = timed + std::min<std::ptrdiff_t>(end - timed, kRecordsPerBatch);
    state_->batch.records.assign(std::exchange(next, last), last);
    state_->record_batch();
  }
  pending.erase(pending.begin(), end);
}

CollectorStatistics Replay::finish(const std::vector<Loss>& losses) {
  flush();
  if (!state_->started) state_->recorder.open(state_->latest);
  for (const Loss& loss : losses) {
    state_->batch.losses.push_back({loss, {state_->slice_start, state_->latest}});
  }
  state_->recorder.end_batch(state_->batch);
  state_->commit(/*final=*/true);
  return statistics_of(state_->recorder);
}

}  // namespace oprof
