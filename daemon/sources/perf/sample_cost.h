#pragma once

#include <optional>

#include "daemon/rings/ring_set.h"

namespace oprof {

// What this machine's kernel spends on one sample of the channel. It depends on the hypervisor, on
// whether the event interrupts, and on what a sample holds. The calling thread samples itself for
// a few milliseconds, and sees how long each sample holds it up. None if the kernel refuses.
//
// Rare interrupts find colder caches, and cost up to twice as much. So if the event
// `may_be_slowed`, it is measured at no more than 1000 Hz.
std::optional<Nanoseconds> measure_sample_cost(const Channel& channel, bool may_be_slowed);

}  // namespace oprof
