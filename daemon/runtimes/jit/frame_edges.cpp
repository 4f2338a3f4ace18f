#include "daemon/runtimes/jit/frame_edges.h"

#include <algorithm>
#include <utility>

#include "daemon/code/proc_files.h"
#include "libop/base/descriptors.h"
#include "libop/cfi/frame_edge.h"

namespace oprof {
namespace {

// A runtime puts new code in the place of old, so an answer is for the samples around its time.
constexpr Nanoseconds kEdgeTrusted = 200 * kMillisecond;
constexpr Nanoseconds kEdgeKept = kSecond;
constexpr std::size_t kMostEdges = 1 << 16;

}  // namespace

Rule FrameEdges::unless_frameless(const Rule& rule) const {
  const bool misleads =
      rule.kind == Rule::Kind::kUnknown && has_read_code_ && !keeps_frame_pointers_;
  return misleads ? Rule{.kind = Rule::Kind::kUnusable} : rule;
}

std::optional<Rule> FrameEdges::ask(std::uint64_t address, bool at_call, Nanoseconds time,
                                    const Architecture& cpu) {
  const std::lock_guard lock(mutex_);
  if (answers_.size() >= kMostEdges && !answers_.contains(address)) return unless_frameless({});
  Answer& answer = answers_[address];
  const bool is_fresh = answer.read_at != 0 && time - answer.read_at < kEdgeTrusted;
  if (!is_fresh && !std::exchange(answer.asked, true)) questions_.push_back({address, &cpu});
  // A stack would wait anew for each of its calls, so those take the last answer meanwhile.
  if (!is_fresh && (!at_call || answer.read_at == 0)) return std::nullopt;
  return unless_frameless(answer.rule);
}

Rule FrameEdges::last_known(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  const auto known = answers_.find(address);
  return unless_frameless(known != answers_.end() ? known->second.rule : Rule{});
}

void FrameEdges::read_asked(std::uint32_t pid) {
  constexpr std::uint64_t kPiece = 2048;
  constexpr std::uint64_t kPage = 4096;
  const Nanoseconds now = monotonic_now();
  std::unique_lock lock(mutex_);
  std::vector<Question> questions = std::exchange(questions_, {});
  std::erase_if(answers_, [&](const auto& entry) {
    return !entry.second.asked && now - entry.second.read_at > kEdgeKept;
  });
  lock.unlock();
  if (questions.empty()) return;

  std::ranges::sort(questions, {}, &Question::address);
  const UniqueFd memory = open_process_memory(pid);
  std::string piece;
  std::optional<std::uint64_t> start;
  for (const Question& question : questions) {
    if (!start || question.address - *start > kPiece) {
      start = question.address;
      piece = read_at(memory.get(), *start, kPiece + kFrameEdgeBytes);
      if (!piece.empty() && !keeps_frame_pointers_) {
        // Pages further off may be another mapping's.
        const std::string page = read_at(memory.get(), *start - *start % kPage, kPage);
        if (makes_frame_pointer(bytes_of(page + piece), *question.cpu)) saw_frame_pointers();
        has_read_code_ = true;
      }
    }
    ByteReader code(bytes_of(piece));
    code.seek(question.address - *start);
    const Rule rule =
        rule_at_frame_edge(code.take(std::min(code.remaining(), kFrameEdgeBytes)), *question.cpu);
    const std::lock_guard answer_lock(mutex_);
    Answer& answer = answers_[question.address];
    answer = {piece.empty() ? answer.rule : rule, now};
  }
}

}  // namespace oprof
