#include "report/optop/browser.h"

#include <algorithm>

#include "libop/base/text.h"
#include "libop/present/header.h"

namespace oprof::top {
namespace {

bool shows_code(Browser::Level level) { return level >= Browser::Level::kSource; }

// A change of rate does not make it another event.
bool same_event(const Event& a, const Event& b) {
  return a.name == b.name && a.unit_mask == b.unit_mask && a.kernel == b.kernel && a.user == b.user;
}

}  // namespace

Browser::Browser(Grouping grouping, ReadOptions read)
    : grouping_(std::move(grouping)), read_(std::move(read)) {}

void Browser::show(std::unique_ptr<Snapshot> snapshot) {
  snapshot_ = std::move(snapshot);
  const std::vector<EventId> counted = counted_events(snapshot_->scales);
  if (!event_ && !counted.empty()) event_ = snapshot_->profile.events[counted.front()];
  rebuild();
}

std::optional<EventId> Browser::event() const {
  for (const EventId id : counted_events(snapshot_->scales)) {
    if (same_event(snapshot_->profile.events[id], *event_)) return id;
  }
  return std::nullopt;
}

std::optional<Scope> Browser::scope() const {
  const std::optional<EventId> id = event();
  if (!id) return std::nullopt;
  const std::string_view group = places_.size() > 1 ? places_[1].subject : kEverything;
  return Scope(*snapshot_, *id, grouping_, group);
}

std::vector<std::string> Browser::trail() const {
  std::vector<std::string> titles = {std::string(grouping_title(grouping_))};
  for (std::size_t at = 1; at < places_.size(); ++at) {
    const Place& place = places_[at];
    if (place.subject != places_[at - 1].subject) titles.push_back(place.title);
  }
  if (shows_code(level())) titles.emplace_back(level() == Level::kSource ? "source" : "assembly");
  return titles;
}

void Browser::rebuild() {
  const Place& place = places_.back();
  const std::optional<Scope> samples = scope();
  if (!snapshot_->has(needed_detail())) {
    all_ = {.message = "Reading samples..."};
  } else if (!samples) {
    all_ = {.message = snapshot_->trouble};
    if (!snapshot_->profile.counts.empty()) {
      all_.message = "No samples of " + printable(event_->name) + " in this time. Press e.";
    }
  } else if (shows_code(place.level)) {
    if (!lister_) lister_.emplace(snapshot_->profile, read_);
    all_ = samples->code(place.subject, place.level == Level::kAssembly, *lister_);
  } else if (place.level == Level::kCalls) {
    all_ = samples->calls(place.subject);
  } else {
    all_ = place.level == Level::kGroups ? samples->groups() : samples->functions();
    if (all_.rows.empty()) all_.message = "No samples here in this time.";
  }
  apply_filter();
}

void Browser::apply_filter() {
  const Place& place = places_.back();
  const std::string wanted = to_lower(place.filter);
  const auto holds = [&](const std::string& text) {
    return to_lower(text).find(wanted) != std::string::npos;
  };
  shown_ = all_;
  if (!wanted.empty()) {
    std::erase_if(shown_.rows, [&](const Row& row) {
      return !holds(row.name) && (place.level == Level::kGroups || !holds(row.note));
    });
    if (shown_.rows.empty() && !all_.rows.empty()) shown_.message = "Nothing matches the filter.";
  }
  const std::vector<Row>& rows = shown_.rows;
  const std::string& key = place.cursor.empty() ? shown_.first_key : place.cursor;
  auto found =
      std::ranges::find_if(rows, [&](const Row& row) { return !key.empty() && row.key == key; });
  if (found == rows.end()) {
    found = std::ranges::find_if(rows, [](const Row& row) { return !row.key.empty(); });
  }
  cursor_ = found - rows.begin();
}

void Browser::move(long rows) {
  const long direction = rows < 0 ? -1 : 1;
  long left = std::abs(rows);
  for (std::size_t at = cursor_ + direction; left > 0 && at < shown_.rows.size(); at += direction) {
    if (shown_.rows[at].key.empty()) continue;
    cursor_ = at;
    places_.back().cursor = shown_.rows[at].key;
    --left;
  }
}

void Browser::move_to_next_hottest() {
  const std::vector<Row>& rows = shown_.rows;
  std::vector<std::size_t> order;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    if (rows[at].percent > 0 && !rows[at].key.empty()) order.push_back(at);
  }
  if (order.empty()) return;
  std::ranges::stable_sort(
      order, [&](std::size_t a, std::size_t b) { return rows[a].percent > rows[b].percent; });
  const auto here = std::ranges::find(order, cursor_);
  cursor_ = here == order.end() || here + 1 == order.end() ? order.front() : *(here + 1);
  places_.back().cursor = rows[cursor_].key;
}

Browser::Place Browser::place_under_cursor(Level level) const {
  const Place& here = places_.back();
  const Row& row = shown_.rows[cursor_];
  if (row.key == kOwnRow) return {level, here.subject, here.title};
  return {level, row.key.substr(here.level == Level::kCalls ? 1 : 0), row.name};
}

void Browser::open(Place place) {
  places_.back().cursor = shown_.rows[cursor_].key;
  places_.push_back(std::move(place));
  rebuild();
}

void Browser::enter() {
  if (cursor_ >= shown_.rows.size() || shows_code(level())) return;
  if (level() == Level::kGroups) return open(place_under_cursor(Level::kFunctions));
  if (shown_.rows[cursor_].key != kOwnRow && scope()->has_stacks()) {
    return open(place_under_cursor(Level::kCalls));
  }
  annotate(Level::kSource);
  const auto has_text = [](const Row& row) { return !row.key.empty() && !row.name.empty(); };
  if (std::ranges::none_of(shown_.rows, has_text)) annotate(Level::kAssembly);
}

void Browser::leave() {
  if (places_.size() == 1) return;
  places_.pop_back();
  rebuild();
}

void Browser::annotate(Level wanted) {
  if (shows_code(level())) {
    places_.back() = {wanted, places_.back().subject, places_.back().title};
    rebuild();
  } else if (level() != Level::kGroups && cursor_ < shown_.rows.size()) {
    open(place_under_cursor(wanted));
  }
}

void Browser::set_filter(std::string filter) {
  places_.back().filter = std::move(filter);
  apply_filter();
}

void Browser::regroup() {
  grouping_ = next_grouping(grouping_);
  places_.assign(1, {});
  rebuild();
}

void Browser::switch_event() {
  const std::vector<EventId> counted = counted_events(snapshot_->scales);
  if (counted.empty()) return;
  const std::optional<EventId> current = event();
  const auto next =
      std::ranges::find_if(counted, [&](EventId id) { return !current || id > *current; });
  event_ = snapshot_->profile.events[next == counted.end() ? counted.front() : *next];
  rebuild();
}

}  // namespace oprof::top
