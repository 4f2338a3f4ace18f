// The steps that every ProfileSource takes to fill a Profile.
#pragma once

#include <vector>

#include "libop/model/profile.h"
#include "libop/query/criteria.h"
#include "libop/query/overlaps.h"

namespace oprof {

// Such events are one in a Profile.
bool same_but_for_rate(const Event& a, const Event& b);
bool is_kept(const Label& label, const Detail& detail);
// Leaves the labels that the detail keeps, and gives the stack that their counts borrow, or 0.
StackId choose_labels(Labels& labels, const Detail& detail);
void borrow_stack(Count& count, StackId borrowed, const Catalog& catalog);
// With what the specification needs beside it.
Detail detail_to_load(Detail detail, const Specification& specification);
// Whether it keeps any label that the default Detail does not.
bool keeps_more_labels(const Detail& detail);

// The times for Profile::surroundings: on each side where `asked` cut the recording.
inline constexpr Nanoseconds kSurroundingTime = 30 * kSecond;
std::vector<TimeRange> margins_of(TimeRange loaded, TimeRange asked);

// In order, and with no gap shorter than a tick.
std::vector<TimeRange> join_ranges(std::vector<TimeRange> ranges);
// Adds what a slice says of the selected `time`, apart from its counts, which hold `samples`.
void add_coverage(Profile& profile, HostId host, const Slice& slice, TimeRange time,
                  const Repeats& repeats, std::uint64_t samples, bool timed);
// After the last of those.
void join_coverage(Profile& profile);
// Those that only the whole profile can tell.
void add_closing_notices(Profile& profile);

// These need the profile's tasks and its joined coverage.
// The first takes the chosen ones of `all`, and gives each process one identity in the tasks too.
void settle_processes(Profile& profile, const ProcessTable& all, const Criteria& criteria,
                      const Detail& detail);
void add_runs(Profile& profile, const ProcessTable& of_commands);

// That nothing is left of a level is one too.
bool is_an_answer(const Profile& profile, const Detail& detail);

}  // namespace oprof
