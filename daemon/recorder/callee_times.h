#pragma once

#include <utility>

#include "daemon/recorder/sink.h"
#include "libop/model/call_labels.h"

namespace oprof {

// A timed call weighs its self time, so that every report adds up. This counts the rest of its
// duration apart, unless an outer call of the same function holds that time already.
class CalleeTimes final : public Sink {
 public:
  explicit CalleeTimes(const SinkParts& parts) : parts_(parts) {}

  bool take(const Sample& sample, const Frames&, FinishedSample& call) override {
    if (call.longest <= call.weight || parts_.events[call.event].kind != EventKind::kCallTime ||
        find_label(sample.wait->labels, kRecursiveKey) != nullptr) {
      return false;
    }
    Labels labels = sample.wait->labels;
    std::erase_if(labels, [](const Label& label) { return is_call_key(label.key); });
    labels.emplace_back(kCalleesKey);
    FinishedSample rest = call;
    rest.labels = parts_.catalog.label(std::move(labels));
    rest.weight = call.longest - call.weight;
    rest.samples = rest.longest = 0;
    parts_.counts.add(rest);
    return false;
  }

 private:
  SinkParts parts_;
};

}  // namespace oprof
