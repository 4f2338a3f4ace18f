#include "daemon/runtimes/jit/inferred_rules.h"

#include <algorithm>
#include <string>
#include <utility>

#include "daemon/code/proc_files.h"
#include "libop/base/descriptors.h"
#include "libop/base/id_cache.h"
#include "libop/cfi/frame_edge.h"

namespace oprof {
namespace {

// A runtime puts new code in the place of old, so an answer is for the samples around its time.
constexpr Nanoseconds kAnswerTrusted = 200 * kMillisecond;
// New code seldom has a call in the very same place. This takes 9% off a .NET server's sample.
constexpr Nanoseconds kCallTrusted = 3 * kSecond;
constexpr Nanoseconds kAnswerKept = kSecond;
// These are few, and recur. They serve the last samples too, when no code is left to read.
constexpr Nanoseconds kSearchedCallKept = 10 * kSecond;
constexpr std::size_t kMostAnswers = 1 << 16;

// A process's code, as far as it is asked for. What it gives lasts until it is next asked.
class CodePages {
 public:
  explicit CodePages(std::uint32_t pid) : memory_(open_process_memory(pid)) {}

  // With a little of the next one.
  Bytes page_of(std::uint64_t address) {
    constexpr std::size_t kMostPages = 32;
    const std::uint64_t start = address - address % kPage;
    if (const auto known = pages_.find(start); known != pages_.end()) {
      return bytes_of(known->second);
    }
    if (pages_.size() == kMostPages) pages_.clear();
    return bytes_of(pages_[start] = read_at(memory_.get(), start, kPage + kFrameEdgeBytes));
  }

  Bytes from(std::uint64_t address) {
    const Bytes page = page_of(address);
    const Bytes rest = page.subspan(std::min<std::size_t>(address % kPage, page.size()));
    return rest.first(std::min(rest.size(), kFrameEdgeBytes));
  }

 private:
  static constexpr std::uint64_t kPage = 4096;

  UniqueFd memory_;
  std::unordered_map<std::uint64_t, std::string> pages_;
};

}  // namespace

std::size_t InferredRules::bit_of(const Question& question) {
  return scramble(question.key()) % (8 * sizeof checked_);
}

bool InferredRules::is_checked(const Question& question) const {
  const std::size_t bit = bit_of(question);
  return (checked_[bit / 64] >> bit % 64 & 1) != 0;
}

Rule InferredRules::unless_frameless(const Rule& rule) const {
  const bool misleads = rule.kind == Rule::Kind::kUnknown && has_read_code_ && !saw_frames_;
  return misleads ? Rule{.kind = Rule::Kind::kUnusable} : rule;
}

Rule InferredRules::unread_rule() const {
  return saw_frameless_ ? Rule{.kind = Rule::Kind::kUnusable} : unless_frameless({});
}

std::optional<Rule> InferredRules::ask(std::uint64_t address, bool at_call, Nanoseconds time,
                                       const Architecture& cpu) {
  const Question question{address, at_call, &cpu};
  const std::lock_guard lock(mutex_);
  if (answers_.size() >= kMostAnswers && !answers_.contains(question.key())) return unread_rule();
  Answer& known = answers_[question.key()];
  const bool is_fresh =
      known.read_at != 0 && time - known.read_at < (at_call ? kCallTrusted : kAnswerTrusted);
  if (!is_fresh && !std::exchange(known.asked, true)) questions_.push_back(question);
  // A stack would wait anew for each of its calls, so those take the last answer meanwhile.
  if (!is_fresh && (!at_call || known.read_at == 0)) return std::nullopt;
  return unless_frameless(known.rule);
}

Rule InferredRules::last_known(std::uint64_t address, bool at_call) {
  const std::lock_guard lock(mutex_);
  const auto known = answers_.find(Question{address, at_call}.key());
  const bool is_read = known != answers_.end() && known->second.read_at != 0;
  return is_read ? unless_frameless(known->second.rule) : unread_rule();
}

void InferredRules::check(const Question& question, const CodeReader& code) {
  if (saw_frameless_ || is_checked(question)) return;
  const Architecture& cpu = *question.cpu;
  // With a link register, a leaf needs no frame even where all callers have one.
  const bool would_follow =
      question.at_call ||
      (!cpu.has_link_register &&
       rule_at_frame_edge(code(question.address), cpu).kind == Rule::Kind::kUnknown);
  if (would_follow &&
      find_return_path(code, question.address, question.at_call, cpu).is_frameless) {
    saw_frameless_ = true;
  }
  const std::size_t bit = bit_of(question);
  checked_[bit / 64] |= std::uint64_t{1} << bit % 64;
}

InferredRules::Answer InferredRules::answer(const Question& question, const CodeReader& code,
                                            const Answer& before) const {
  const Bytes here = code(question.address);
  if (here.empty()) return {before.read_at != 0 ? before.rule : unread_rule()};
  const Architecture& cpu = *question.cpu;
  const Rule edge = question.at_call ? Rule{} : rule_at_frame_edge(here, cpu);
  if (keeps_frame_pointers()) {
    const bool may_be_leaf =
        cpu.has_link_register && !question.at_call && edge.kind == Rule::Kind::kUnknown;
    return {may_be_leaf ? rule_if_leaf(code, question.address, cpu) : edge};
  }
  const std::size_t hash = std::hash<std::string_view>()(text_of(here));
  if (hash == before.searched) return {.rule = before.rule, .searched = hash};
  const Rule found = find_return_path(code, question.address, question.at_call, cpu).rule;
  const bool edge_is_surer =
      found.kind != Rule::Kind::kInferred && edge.kind != Rule::Kind::kUnknown;
  return {.rule = edge_is_surer ? edge : found, .searched = hash};
}

Rule InferredRules::read(const Question& question, const CodeReader& code, Nanoseconds now) {
  check(question, code);
  std::unique_lock lock(mutex_);
  const auto known = answers_.find(question.key());
  const Answer before = known != answers_.end() ? known->second : Answer{};
  const bool has_room = known != answers_.end() || answers_.size() < kMostAnswers;
  lock.unlock();
  Answer found = answer(question, code, before);
  found.read_at = now;
  lock.lock();
  if (has_room) answers_[question.key()] = found;
  return found.rule;
}

Rule InferredRules::from_copy(const CodeBlock& function, std::uint64_t address, bool at_call,
                              const Architecture& cpu) {
  const CodeReader code = [&](std::uint64_t at) {
    const Bytes rest = function.from(at);
    return rest.first(std::min(rest.size(), kFrameEdgeBytes));
  };
  return unless_frameless(read({address, at_call, &cpu}, code, monotonic_now()));
}

void InferredRules::forget_old(Nanoseconds now) {
  if (now - forgot_at_ < kAnswerKept) return;
  forgot_at_ = now;
  std::erase_if(answers_, [&](const auto& entry) {
    const auto& [key, known] = entry;
    const bool is_searched_call = known.searched != 0 && (key & 1) != 0;
    return !known.asked &&
           now - known.read_at > (is_searched_call ? kSearchedCallKept : kAnswerKept);
  });
}

void InferredRules::read_asked(std::uint32_t pid) {
  const Nanoseconds now = monotonic_now();
  std::unique_lock lock(mutex_);
  std::vector<Question> questions = std::exchange(questions_, {});
  forget_old(now);
  lock.unlock();
  if (questions.empty()) return;

  std::ranges::sort(questions, {}, &Question::address);
  CodePages pages(pid);
  const CodeReader code = [&](std::uint64_t address) { return pages.from(address); };
  for (const Question& question : questions) {
    const Bytes page = pages.page_of(question.address);
    if (!page.empty()) {
      if (!saw_frames_ && makes_frame_pointer(page, *question.cpu)) saw_frame_pointers();
      has_read_code_ = true;
    }
    read(question, code, now);
  }
}

}  // namespace oprof
