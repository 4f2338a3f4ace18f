#include "daemon/sources/heap/heap_source.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <list>
#include <map>
#include <optional>
#include <utility>

#include "daemon/recorder/known_stacks.h"
#include "daemon/sources/heap/heap_listener.h"
#include "daemon/sources/heap/heap_ring_reader.h"
#include "daemon/sources/heap/heap_scripts.h"
#include "daemon/sources/heap/preload_watch.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

struct HeapLimits {
  std::size_t processes = 0;
  std::size_t held_bytes = 0;    // For live blocks and their stacks.
  std::size_t open_changes = 0;  // That have been read, and not yet applied.
  double bytes_per_second = 0;   // Read from rings.
};

// A recorder of the whole machine serves strangers, each of whom gets a share.
constexpr HeapLimits kOtherUsersLimits{128, 64 << 20, 1 << 15, 32 << 20};
constexpr HeapLimits kMachineLimits{1024, 256 << 20, 1 << 18, 1e12};
constexpr HeapLimits kCommandLimits{8192, UINT32_MAX, 1 << 20, 1e12};

struct HeapUser {
  HeapLimits limits;
  std::shared_ptr<HeapBudget> budget;
  std::list<HeapRingReader> readers;
  double allowance = 0;  // Bytes that may be read now.
};

// What outlasts a change of settings.
struct HeapClients {
  std::unique_ptr<HeapListener> listener;
  std::shared_ptr<HeapBudget> budget;
  std::map<uid_t, HeapUser> users;
  std::vector<std::string> notices;
  std::future<std::unique_ptr<HeapScripts>> loading_scripts;
  std::unique_ptr<HeapScripts> scripts;
  bool tried_scripts = false;
};

class HeapSource final : public SampleSource {
 public:
  explicit HeapSource(const SourceConfig& config)
      : config_(config),
        limits_(config.target.kind == Target::Kind::kSystem ? kMachineLimits : kCommandLimits) {
    std::size_t place = config.settings.events.size();
    const auto add = [&](const char* name, const char* description, EventKind kind) {
      return config.add_event(
          config.heap.is_asked_for ? place++ : kUnlistedEvent,
          {.name = name,
           .description = description,
           .kind = kind,
           .count = config.heap.interval != 0 ? config.heap.interval : kDefaultHeapInterval,
           .kernel = false,
           .stack_depth = config.settings.stack_depth});
    };
    allocated_event_ = add("HEAP_ALLOCATED", "Bytes allocated", EventKind::kHeapAllocated);
    live_event_ = add("HEAP_LIVE", "Bytes allocated and not yet freed", EventKind::kHeapLive);
    peak_event_ =
        add("HEAP_PEAK", "Bytes live at the process's highest point", EventKind::kHeapPeak);
    clients_.budget = std::make_shared<HeapBudget>(HeapBudget{limits_.held_bytes});
    if (config.target.kind == Target::Kind::kCommand) preloads_.emplace(config.target.pid);
    if (!config.command_runs_scripts) return;
    load_scripts();
    if (clients_.loading_scripts.valid()) clients_.loading_scripts.wait();
  }

  [[nodiscard]] SourceTraits traits() const override { return {}; }

  void start() override {
    if (!clients_.listener)
      clients_.listener = std::make_unique<HeapListener>(config_.heap.sockets);
    const int errnum = clients_.listener->listen();
    if (errnum == 0 || !config_.heap.is_asked_for) return;
    throw os_error("cannot listen for heap samples", errnum,
                   errnum == EADDRINUSE ? "another recorder takes them, such as the daemon: see "
                                          "its HEAP_LIVE with opreport, or stop it"
                                        : "");
  }

  void stop(const Sources& successors) override {
    is_stopping_ = true;
    for (const auto& source : successors) {
      if (auto* next = dynamic_cast<HeapSource*>(source.get())) std::swap(next->clients_, clients_);
    }
  }

  [[nodiscard]] std::vector<int> poll_descriptors() const override {
    return clients_.listener ? clients_.listener->poll_descriptors() : std::vector<int>();
  }

  Nanoseconds drain(Batch& batch, bool settle) override {
    if (!clients_.listener) return batch.time.end;
    if (settle && !is_stopping_) clients_.listener->listen();  // A name may have become free.
    for (OfferedRing& offer : clients_.listener->take_offers()) admit(std::move(offer), batch);
    follow_scripts(batch, settle);
    if (preloads_) follow_preloads(batch);
    for (auto& [uid, user] : clients_.users) read(user, batch);
    if (std::exchange(is_stopping_, false)) clients_.listener.reset();
    return batch.time.end;
  }

  void release(Batch& batch) override {
    const Nanoseconds now = monotonic_now();
    for (auto& [uid, user] : clients_.users) {
      for (HeapRingReader& reader : user.readers) {
        reader.release(now);
        const std::uint64_t unheld = std::exchange(reader.log().unheld, 0);
        if (unheld == 0) continue;
        batch.losses.push_back({{LossCause::kHeapAllocations, unheld}, batch.time});
        notice(batch, fmt::format("The heaps of user {} outgrew the {} that the recorder may use "
                                  "for them, so HEAP_LIVE and HEAP_PEAK lack some blocks.",
                                  uid, format_size(user.limits.held_bytes)));
      }
      user.readers.remove_if([](const HeapRingReader& reader) { return reader.log().is_closed; });
    }
    std::erase_if(clients_.users, [](const auto& entry) {
      const HeapUser& user = entry.second;
      return user.readers.empty() && user.budget.use_count() == 1 && user.allowance >= 0;
    });
  }

  void describe(const Totals& totals, CollectorStatistics& statistics) const override {
    const std::uint64_t samples = totals.events[allocated_event_].samples + repeats_;
    statistics.samples += repeats_;
    if (samples != 0 || config_.heap.is_asked_for) {
      statistics.events.push_back({"HEAP_ALLOCATED", samples});
    }
    for (const std::string& sentence : clients_.notices) add_notice(statistics.notices, sentence);
    statistics.heap_programs = joined_;
  }

 private:
  void notice(Batch& batch, const std::string& sentence) {
    constexpr std::size_t kMostNotices = 16;
    if (clients_.notices.size() < kMostNotices) add_notice(clients_.notices, sentence);
    if (std::ranges::count(clients_.notices, sentence) != 0) add_notice(batch.notices, sentence);
  }

  HeapUser& user_of(uid_t uid) {
    const auto [entry, is_new] = clients_.users.try_emplace(uid);
    HeapUser& user = entry->second;
    if (!is_new) return user;
    const bool is_stranger = config_.target.kind == Target::Kind::kSystem && uid != ::geteuid();
    user.limits = is_stranger ? kOtherUsersLimits : limits_;
    user.budget = std::make_shared<HeapBudget>(HeapBudget{user.limits.held_bytes, clients_.budget});
    user.allowance = user.limits.bytes_per_second;
    return user;
  }

  void admit(OfferedRing offer, Batch& batch) {
    HeapUser& user = user_of(offer.peer.uid);
    const auto log =
        std::make_shared<HeapLog>(HeapLog{.pid = static_cast<std::uint32_t>(offer.peer.pid),
                                          .budget = user.budget,
                                          .ring = std::move(offer.mapping)});
    HeapRingReader reader(offer.memory, log);
    if (log->is_closed) {
      return notice(batch,
                    "A process has the libopheap.so of another version, and no heap profile.");
    }
    std::size_t processes = 0;
    for (const auto& [uid, other] : clients_.users) processes += other.readers.size();
    if (user.readers.size() >= user.limits.processes || processes >= limits_.processes) {
      reader.close();
      return notice(batch, fmt::format("Some processes of user {} have no heap profile: the limit "
                                       "is {} at a time for the user, and {} in all.",
                                       offer.peer.uid, user.limits.processes, limits_.processes));
    }
    // Any other time is by a shifted clock, of a process that ended before we could ask how far.
    const Nanoseconds joined = reader.joined_at();
    log->since =
        joined >= batch.time.begin && joined < offer.accepted_at ? joined : offer.accepted_at;
    if (preloads_ && config_.heap.interval == 1)
      log->known_stacks = std::make_shared<KnownStacks>();
    user.readers.push_back(std::move(reader));
    batch.heap_logs.push_back(log);
    ++joined_;
  }

  // A user who is over a limit finds the rings full, and the losses are counted there.
  void read(HeapUser& user, Batch& batch) {
    const double seconds = static_cast<double>(batch.time.length()) / kSecond;
    user.allowance = std::min(user.allowance + seconds * user.limits.bytes_per_second,
                              user.limits.bytes_per_second);
    std::size_t open = 0;
    for (const HeapRingReader& reader : user.readers) open += reader.log().changes.size();
    HeapRingReader::Pass pass{.stack_depth = config_.settings.stack_depth};
    if (clients_.scripts)
      pass.find_script = std::bind_front(&HeapScripts::take, &*clients_.scripts);
    for (HeapRingReader& reader : user.readers) {
      pass.is_last = is_stopping_ || reader.log().is_over;
      pass.most_records = user.allowance > 0
                              ? user.limits.open_changes - std::min(open, user.limits.open_changes)
                              : 0;
      pass.has_new_code = preloads_ && preloads_->has_changed(reader.log().pid);
      reader.log().allocated_event = allocated_event_;
      reader.log().live_event = live_event_;
      reader.log().peak_event = peak_event_;
      open -= reader.log().changes.size();
      user.allowance -= static_cast<double>(reader.read(batch, pass));
      open += reader.log().changes.size();
      repeats_ += reader.take_repeats();
    }
    // No process is always last.
    if (!user.readers.empty())
      user.readers.splice(user.readers.end(), user.readers, user.readers.begin());
  }

  void follow_preloads(Batch& batch) {
    for (const std::string& path : preloads_->follow(batch.records)) {
      notice(batch, "A process of " + printable(path) +
                        " has no heap profile, as it did not load libopheap.so: a static, setuid "
                        "or 32-bit program cannot, nor one that is started without LD_PRELOAD.");
    }
  }

  void load_scripts() {
    if (std::exchange(clients_.tried_scripts, true) || config_.settings.stack_depth == 0 ||
        bpf_obstacle("")) {
      return;
    }
    clients_.loading_scripts = std::async(
        std::launch::async, [config = config_] { return std::make_unique<HeapScripts>(config); });
  }

  // The program is loaded for the first interpreter, so other machines never pay for it.
  void follow_scripts(Batch& batch, bool settle) {
    for (const auto& [uid, user] : clients_.users) {
      if (!clients_.tried_scripts &&
          std::ranges::any_of(user.readers, &HeapRingReader::runs_scripts)) {
        load_scripts();
      }
    }
    auto& loading = clients_.loading_scripts;
    if (loading.valid() && loading.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      try {
        clients_.scripts = loading.get();
      } catch (const Error& error) {
        notice(batch, "Allocations show only their interpreter's frames: " + error.describe());
      }
    }
    if (clients_.scripts && settle) clients_.scripts->forget_old();
  }

  const SourceConfig config_;
  const HeapLimits limits_;
  std::uint32_t allocated_event_ = 0;
  std::uint32_t live_event_ = 0;
  std::uint32_t peak_event_ = 0;
  HeapClients clients_;
  std::optional<PreloadWatch> preloads_;
  std::uint64_t joined_ = 0;
  std::uint64_t repeats_ = 0;
  bool is_stopping_ = false;
};

}  // namespace

void open_heap_source(const SourceConfig& config, Sources& sources) {
  if (!config.heap.sockets.empty()) sources.push_back(std::make_unique<HeapSource>(config));
}

}  // namespace oprof
