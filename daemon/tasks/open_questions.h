#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "daemon/tasks/process_reader.h"

namespace oprof {

// The questions that a reader has yet to answer. Samples wait for an answer until it is given up
// on; if it comes after all, it is still used. Without a reader, nothing is ever asked.
class OpenQuestions {
 public:
  explicit OpenQuestions(ProcessReader* reader) : reader_(reader) {}

  // False if it was not asked, as when the same question is still open.
  bool ask(ProcQuestion question) {
    if (reader_ == nullptr || open_.size() >= kMostOpen) return false;
    const bool two_answers = question.topic == ProcTopic::kStatus;
    if (two_answers && open_.contains({ProcTopic::kMaps, question.subject})) return false;
    if (!open_.try_emplace({question.topic, question.subject}, now_).second) return false;
    if (two_answers) open_[{ProcTopic::kMaps, question.subject}] = now_;
    reader_->ask(std::move(question));
    return true;
  }
  std::vector<ProcAnswer> take_answers(Nanoseconds patience) {
    if (open_.empty()) return {};
    std::vector<ProcAnswer> answers = reader_->take_answers(patience);
    for (const ProcAnswer& answer : answers) {
      open_.erase({answer.question.topic, answer.question.subject});
    }
    return answers;
  }

  // What is asked from here on counts as asked at `now`.
  void set_time(Nanoseconds now) { now_ = now; }
  // On those asked until then. Says whether there were any.
  bool give_up(Nanoseconds until) {
    bool any = false;
    for (auto& [key, asked] : open_) {
      if (asked == kGivenUp || asked > until) continue;
      asked = kGivenUp;
      any = true;
    }
    return any;
  }
  [[nodiscard]] bool awaits(ProcTopic topic, std::uint64_t subject) const {
    const auto question = open_.find({topic, subject});
    return question != open_.end() && question->second != kGivenUp;
  }
  [[nodiscard]] bool awaits_any() const {
    return std::ranges::any_of(open_, [](const auto& entry) { return entry.second != kGivenUp; });
  }

 private:
  static constexpr std::size_t kMostOpen = 200'000;  // Only if all of the reader's threads hang.
  static constexpr Nanoseconds kGivenUp = -1;

  ProcessReader* reader_;
  std::map<std::pair<ProcTopic, std::uint64_t>, Nanoseconds> open_;  // When each was asked.
  Nanoseconds now_ = 0;
};

}  // namespace oprof
